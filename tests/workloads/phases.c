/*
 * Two threads, each through the same phases. Prints "TID OP START END" for each, in nanoseconds of
 * CLOCK_MONOTONIC.
 */
#include "work.h"

#include <opscope.h>

#include <pthread.h>
#include <unistd.h>

static FRAME void compute(void)
{
    work_for(0.1);
}

static FRAME void doze(void)
{
    usleep(200000);
}

static FRAME void phase(const char *name, void (*body)(void))
{
    opscope_token token = opscope_enter(opscope_register(name));
    double start = seconds_on(CLOCK_MONOTONIC);

    body();
    double end = seconds_on(CLOCK_MONOTONIC);
    opscope_leave(token);
    printf("%d %s %.0f %.0f\n", gettid(), name, start * 1e9, end * 1e9);
}

static FRAME void *serve(void *name)
{
    pthread_setname_np(pthread_self(), name);
    OPSCOPE_NAMED("request");
    phase("parse", compute);
    phase("wait", doze);
    phase("a;\"b\"<é>", compute);
    return NULL;
}

int main(void)
{
    pthread_t helper;

    seconds_on(CLOCK_MONOTONIC); /* the first reading is slow, and would precede a phase's START */
    pthread_create(&helper, NULL, serve, "helper");
    serve("server");
    return pthread_join(helper, NULL);
}
