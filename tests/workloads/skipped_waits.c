/*
 * For LD_PRELOAD. Where a thread other than the main one would wait, the monotonic clocks jump
 * ahead instead: in GLib's timed waits, which are printed, and with -DIN_POLL also in poll().
 */
#include <dlfcn.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Atomic int64_t skipped_seconds;

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);

    if (clock_id == CLOCK_MONOTONIC || clock_id == CLOCK_MONOTONIC_RAW)
        tp->tv_sec += skipped_seconds;
    return result;
}

int g_cond_wait_until(void *condition, void *mutex, int64_t microseconds);
int g_cond_wait_until(void *condition, void *mutex, int64_t microseconds)
{
    __typeof__(g_cond_wait_until) *wait = dlsym(RTLD_NEXT, "g_cond_wait_until");
    struct timespec now;

    if (gettid() == getpid())
        return wait(condition, mutex, microseconds);
    clock_gettime(CLOCK_MONOTONIC, &now);
    double seconds = (double)microseconds / 1e6 - (double)now.tv_sec - (double)now.tv_nsec / 1e9;
    dprintf(STDERR_FILENO, "skipped %f\n", seconds);
    skipped_seconds += (int64_t)seconds + 1;
    return 0;
}

#ifdef IN_POLL
int poll(struct pollfd *fds, nfds_t count, int milliseconds)
{
    int ready = (int)syscall(SYS_poll, fds, count, milliseconds ? 2 : 0);

    skipped_seconds += !ready && milliseconds;
    return ready;
}
#endif
