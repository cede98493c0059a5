/*
 * Works in the op "serve" until its input ends. On a line of input: "thread" starts a thread in an
 * op that is registered only then, "crash" crashes, "cpu" prints its CPU seconds.
 */
#include "work.h"

#include <opscope.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

static FRAME void serve(const char *name)
{
    OPSCOPE(opscope_register(name));
    for (;;)
        work(100000);
}

static FRAME void *worker(void *name)
{
    serve(name);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    char line[32];

    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    pthread_create(&thread, NULL, worker, "serve");
    ready();
    while (fgets(line, sizeof line, stdin)) {
        if (strcmp(line, "thread\n") == 0)
            pthread_create(&thread, NULL, worker, "late");
        if (strcmp(line, "crash\n") == 0)
            raise(SIGSEGV);
        printf("%f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID));
        fflush(stdout);
    }
    return 0;
}
