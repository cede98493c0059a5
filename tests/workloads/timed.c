/* Times executions as its input tells it: a line is "COMMAND NUMBER", and is answered by "ready".
 */
#include "work.h"

#include <inttypes.h>
#include <opscope.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static long amount;

static int64_t ns_on(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Prints its tag, time of day and thread, and how long it took from inside and from outside. */
static void request(uint64_t tag, long steps)
{
    opscope_id op = opscope_register("a request"), part = opscope_register("part");
    int64_t outside = ns_on(CLOCK_MONOTONIC), day = ns_on(CLOCK_REALTIME), inside;

    {
        OPSCOPE_TIMED(op);
        inside = ns_on(CLOCK_MONOTONIC);
        {
            OPSCOPE_TIMED(part);
            opscope_tag(1);
        }
        OPSCOPE_NAMED("plain");
        opscope_tag(tag);
        work(steps);
        inside = ns_on(CLOCK_MONOTONIC) - inside;
    }
    outside = ns_on(CLOCK_MONOTONIC) - outside;
    printf("%" PRIu64 " %" PRId64 " %ld %" PRId64 " %" PRId64 "\n", tag, day, syscall(SYS_gettid),
           inside, outside);
}

static void *rush(void *unused)
{
    opscope_id op = opscope_register("rush");

    for (long i = 0; i < amount; i++) {
        OPSCOPE_TIMED(op);
        opscope_tag((uint64_t)i);
    }
    return NULL;
}

static void on_threads(int count, void *(*body)(void *), void *argument)
{
    pthread_t threads[4];

    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, body, argument);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

struct task {
    opscope_timer timer;
    opscope_context ops;
};

/* Begins an execution that is then open on no thread. */
static void begin_task(struct task *task, const char *name, uint64_t tag)
{
    opscope_context own;

    opscope_save(&own);
    opscope_begin(&task->timer, opscope_register(name));
    opscope_tag(tag);
    opscope_save(&task->ops);
    opscope_restore(&own);
}

static void *finish_task(void *data)
{
    struct task *task = data;
    opscope_timer copy = task->timer;

    opscope_restore(&task->ops);
    opscope_tag(77);
    work_for(0.1);
    opscope_end(&task->timer);
    opscope_end(&task->timer);
    opscope_end(&copy);
    OPSCOPE_NAMED("after");
    work_for(0.05);
    return NULL;
}

static void nest(long depth)
{
    OPSCOPE_TIMED(opscope_register("nested"));
    if (depth > 1)
        nest(depth - 1);
}

/* One in 40 naps in its stage, and two others outside it. */
static void job(long number)
{
    OPSCOPE_TIMED(opscope_register("job"));
    if (number % 20 == 10)
        usleep(6000);
    OPSCOPE_TIMED(opscope_register("stage"));
    if (number % 40 == 0)
        usleep(6000);
}

static void obey(const char *command)
{
    static struct task task;

    if (!strcmp(command, "requests"))
        for (long i = 0; i < amount; i++)
            request(UINT64_MAX - (uint64_t)i,
                    i % 200 ? 20000 + i * 7919 % 60000 : 2000000 + i * 500);
    for (long i = 0; !strcmp(command, "stages") && i < amount; i++)
        job(i);
    if (!strcmp(command, "long"))
        request(5, amount * 1000000);
    if (!strcmp(command, "spin"))
        work_for((double)amount / 1000);
    if (!strcmp(command, "rush"))
        on_threads(4, rush, NULL);
    if (!strcmp(command, "nest"))
        nest(amount);
    if (!strcmp(command, "begin"))
        for (long i = 1; i <= amount; i++)
            begin_task(&task, "task", (uint64_t)i);
    if (!strcmp(command, "hang")) {
        opscope_begin(&task.timer, opscope_register("hung"));
        work_for((double)amount / 1000);
    }
    if (!strcmp(command, "move"))
        on_threads(1, finish_task, &task);
    if (!strcmp(command, "end")) {
        OPSCOPE_NAMED("bystander");
        opscope_end(&task.timer);
        work_for((double)amount / 1000);
    }
    for (long i = 0; !strcmp(command, "children") && i < amount; i++) {
        if (fork() == 0) {
            nest(2);
            _exit(0);
        }
        wait(NULL);
    }
    while (!strcmp(command, "forever")) {
        amount = 1000;
        rush(NULL);
        usleep(1000);
    }
}

int main(void)
{
    char command[16];

    for (ready(); scanf("%15s %ld", command, &amount) == 2; ready())
        obey(command);
    return 0;
}
