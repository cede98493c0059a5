/*
 * Threads whose waiting is known: waits CASE [NUMBER [NAP]]. Each prints, as it ends, its name, its
 * tid, and by the kernel's clocks the seconds that it lived, ran, and waited for a CPU, and when it
 * was born.
 */
#include "work.h"

#include <fcntl.h>
#include <opscope.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_THREADS 2000

struct job {
    const char *name;
    void (*run)(void);
    pthread_t thread;
};

static cpu_set_t allowed;
static int number;
static double nap_seconds; /* of a sleeper */
static struct job jobs[MAX_THREADS];
static int job_count;
static _Atomic long handled; /* ns of CPU time in the op "handle" */

static double queued_seconds(void)
{
    char text[64] = "";
    char *rest;
    int fd = open("/proc/thread-self/schedstat", O_RDONLY);

    if (read(fd, text, sizeof text - 1) <= 0)
        abort();
    close(fd);
    strtod(text, &rest);
    return strtod(rest, NULL) / 1e9;
}

static FRAME void *run_job(void *data)
{
    const struct job *job = data;
    /* Its parent can be preempted between a look at the clock and the thread's birth. */
    double age = queued_seconds() + cpu_seconds();
    double born = seconds_on(CLOCK_MONOTONIC) - age;

    job->run();
    double queued = queued_seconds();
    printf("%s %d %f %f %f %f\n", job->name, gettid(), seconds_on(CLOCK_MONOTONIC) - born,
           cpu_seconds(), queued, born);
    return NULL;
}

/* `cpu` is an index among those allowed, or -1 for any. */
static void start(const char *name, void (*run)(void), int cpu)
{
    struct job *job = &jobs[job_count++];
    pthread_attr_t attributes;
    cpu_set_t one;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 18);
    CPU_ZERO(&one);
    for (int i = 0, seen = 0; i < CPU_SETSIZE; i++)
        if (CPU_ISSET(i, &allowed) && seen++ == cpu)
            CPU_SET(i, &one);
    if (cpu >= 0)
        pthread_attr_setaffinity_np(&attributes, sizeof one, &one);
    *job = (struct job){name, run, 0};
    pthread_create(&job->thread, &attributes, run_job, job);
}

static FRAME void compute(void)
{
    OPSCOPE_NAMED("compute");
    work_by_clock(0.3);
}

static FRAME void serial(void)
{
    OPSCOPE_NAMED("serial");
    work_by_clock(0.3);
}

static FRAME void nap(void)
{
    OPSCOPE_NAMED("nap");
    usleep(2000);
}

static FRAME void work_and_nap(void)
{
    for (int i = 0; i < 200; i++) {
        OPSCOPE_NAMED("burst");
        work_by_clock(0.001);
        nap();
    }
}

/* Mostly too brief for the timer to hit. */
static FRAME void serve(void)
{
    opscope_token token = opscope_enter(opscope_register("handle"));
    double start = cpu_seconds(), used;

    while ((used = cpu_seconds() - start) < 0.0002)
        work(10000);
    handled += (long)(used * 1e9);
    opscope_leave(token);
    nap();
}

static FRAME void write_to_disk(void)
{
    OPSCOPE_NAMED("write");
    static char block[1 << 16] __attribute__((aligned(4096)));
    int fd = open(".", O_TMPFILE | O_WRONLY | O_DIRECT, 0600);

    for (int i = 0; i < 50; i++)
        if (write(fd, block, sizeof block) < 0 || fdatasync(fd) != 0)
            abort();
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static FRAME void take_turns(void)
{
    for (int i = 0; i < 10; i++) {
        opscope_token token = opscope_enter(opscope_register("acquire"));
        pthread_mutex_lock(&lock);
        opscope_switch(opscope_register("hold"));
        work_by_clock(0.01);
        opscope_leave(token);
        pthread_mutex_unlock(&lock);
    }
}

static pthread_barrier_t all_there;

static FRAME void sleep_for_ever(void)
{
    OPSCOPE(opscope_register_label("tenant", "acme"));
    OPSCOPE_NAMED("asleep");
    pthread_barrier_wait(&all_there);
    for (;;)
        usleep((useconds_t)(nap_seconds * 1e6));
}

static int pipes[2][2];
static double played[2]; /* the seconds that each side spent in its op */

/* Sleeps for a quarter of a second after its burst of switches, in the same op. */
static void volley(int side, const char *op)
{
    OPSCOPE(opscope_register(op));
    double start = seconds_on(CLOCK_MONOTONIC);
    char ball = 0;

    for (int i = 0; i < number; i++)
        if (write(pipes[side][1], &ball, 1) != 1 || read(pipes[!side][0], &ball, 1) != 1)
            abort();
    usleep(250000);
    played[side] = seconds_on(CLOCK_MONOTONIC) - start;
}

static FRAME void ping(void)
{
    volley(0, "ping");
}

static FRAME void pong(void)
{
    volley(1, "pong");
}

int main(int argc, char **argv)
{
    const char *which = argv[1];

    number = (int)number_argument(argc, argv, 2, 1);
    nap_seconds = number_argument(argc, argv, 3, number > 1 ? 0.2 : 100);
    sched_getaffinity(0, sizeof allowed, &allowed);
    /* So that other work on the machine hardly changes how many of ours run. */
    setpriority(PRIO_PROCESS, 0, -20);
    if (strcmp(which, "mixed") == 0) {
        start("compute", compute, 0);
        start("compute", compute, 0);
        start("bursts", work_and_nap, 1);
        start("disk", write_to_disk, 1);
    } else if (strcmp(which, "phases") == 0) {
        serial();
        start("compute", compute, 0);
        start("compute", compute, 1);
    } else if (strcmp(which, "one_cpu") == 0) {
        start("compute", compute, 0);
        start("compute", compute, 0);
    } else if (strcmp(which, "requests") == 0) {
        for (int i = 0; i < number; i++)
            start("request", serve, -1);
    } else if (strcmp(which, "lock") == 0 || strcmp(which, "crowd") == 0) {
        for (int i = 0; i < 4; i++)
            start(which, *which == 'l' ? take_turns : compute, i % 2);
    } else if (strcmp(which, "sleepers") == 0) {
        pthread_barrier_init(&all_there, NULL, (unsigned)number + 1);
        for (int i = 0; i < number; i++)
            start("sleeper", sleep_for_ever, -1);
        pthread_barrier_wait(&all_there);
        ready();
    } else if (pipe(pipes[0]) == 0 && pipe(pipes[1]) == 0) {
        start("ping", ping, 0);
        start("pong", pong, 0);
    }
    for (int i = 0; i < job_count; i++)
        pthread_join(jobs[i].thread, NULL);
    fprintf(stderr, "handled for %f\n", (double)handled / 1e9);
    fprintf(stderr, "ping for %f\npong for %f\n", played[0], played[1]);
    return 0;
}
