/*
 * churning PLUGIN: for ever starts threads, forks and execs processes, loads and unloads a library,
 * and registers new names, at about a tenth of a CPU.
 */
#include "../workloads/work.h"

#include <dlfcn.h>
#include <opscope.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static FRAME void *fresh_op(void *unused)
{
    char name[64];

    snprintf(name, sizeof name, "op %d %.0f", gettid(), seconds_on(CLOCK_MONOTONIC) * 1e6);
    prctl(PR_SET_NAME, name);
    OPSCOPE(opscope_register_label("request", name));
    OPSCOPE_COUNTED(opscope_register(name));
    work_for(0.001);
    usleep(1000);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return fresh_op(NULL) != NULL;
    ready();
    for (;;) {
        void *library = dlopen(argv[1], RTLD_NOW);
        pthread_t thread;

        pthread_create(&thread, NULL, fresh_op, NULL);
        pthread_join(thread, NULL);
        if (fork() == 0) {
            fresh_op(NULL);
            execl(argv[0], argv[0], NULL);
            _exit(1);
        }
        wait(NULL);
        dlclose(library);
        usleep(30000);
    }
}
