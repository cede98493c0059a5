/* Ops that each block in one known way, while the main thread works alone in "serial". */
#include "work.h"

#include <opscope.h>

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static int is_finished;
static int ends[2];

static void *lock(void *unused)
{
    OPSCOPE_NAMED("lock");
    pthread_mutex_lock(&held);
    return unused;
}

static void *condition(void *unused)
{
    OPSCOPE_NAMED("condition");
    pthread_mutex_lock(&guard);
    while (!is_finished)
        pthread_cond_wait(&finished, &guard);
    pthread_mutex_unlock(&guard);
    return unused;
}

static void *read_pipe(void *unused)
{
    char byte;

    OPSCOPE_NAMED("read");
    return read(ends[0], &byte, 1) == 0 ? unused : NULL;
}

static void *poll_pipe(void *unused)
{
    OPSCOPE_NAMED("poll");
    poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1);
    return unused;
}

int main(void)
{
    void *(*jobs[])(void *) = {lock, condition, read_pipe, poll_pipe};
    pthread_t threads[4];

    if (pipe(ends) != 0)
        return 1;
    pthread_mutex_lock(&held);
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, jobs[i], NULL);
    {
        OPSCOPE_NAMED("serial");
        work_by_clock(0.5);
    }
    {
        OPSCOPE_NAMED("sleep");
        usleep(200000);
    }
    pthread_mutex_unlock(&held);
    pthread_mutex_lock(&guard);
    is_finished = 1;
    pthread_mutex_unlock(&guard);
    pthread_cond_signal(&finished); /* after the unlock, or the waiter may block on the lock too */
    close(ends[1]);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
