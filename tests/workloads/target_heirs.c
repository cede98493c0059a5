/*
 * target_heirs SECONDS: a thread with no op is joined, and its stack and thread-locals go to a new
 * thread, before it has finished exiting. For that they share a CPU, and the first yields to all.
 */
#include "work.h"

#include <opscope.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

FRAME static void *leave(void *unused)
{
    prctl(PR_SET_NAME, "leaver");
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    return NULL;
}

FRAME static void *inherit(void *unused)
{
    OPSCOPE_NAMED("inherited");
    usleep(50);
    return NULL;
}

FRAME static void run_thread(void *(*function)(void *))
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, function, NULL) || pthread_join(thread, NULL))
        abort();
}

int main(int argc, char **argv)
{
    cpu_set_t one = {0};

    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    while (cpu_seconds() < atof(argv[1])) {
        run_thread(leave);
        run_thread(inherit);
    }
}
