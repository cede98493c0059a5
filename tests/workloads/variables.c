/*
 * A program that knows nothing of ops, and keeps what it is doing in variables of every kind.
 * usage: variables CASE [SECONDS]. Each phase works in a function of its own, which is the truth.
 */
#include "variables.h"
#include "work.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef OWN_OPS
#include <opscope.h>
#endif

enum state {
    STATE_BROKEN = -1,
    STATE_IDLE,
    STATE_BUSY,
};

struct command {
    long calls;
    const char *name;
    void (*run)(void);
};

struct client {
    int id;
    struct {
        unsigned low : 3;
        int level : 7;
    };
    bool is_admin;
    enum state state;
    char unterminated[4];
    char grid[2][3][8];
    const struct command *cmd;
    struct client *self;
    double load;
};

struct server {
    long uptime;
    struct client *current_client;
} server __attribute__((used));

const char *volatile current;
__thread const char *volatile thread_current;
__thread char thread_aligned[3] __attribute__((aligned(256)));
static const char *volatile twin;
volatile unsigned long counter;
const struct command *volatile far_command;
char untouched[1 << 20];

static double seconds = 0.1;

FRAME static void first(void)
{
    work_for(seconds);
}

FRAME static void second(void)
{
    work_for(seconds);
}

FRAME static void idle(void)
{
    work_for(seconds);
}

static const struct command commands[] = {{0, "get", first}, {0, "set", second}};
static struct client clients[] = {
    {7, {5, -3}, true, STATE_BUSY, "abcd", {{"no"}, {"no", "no", "cell"}}, commands, clients},
    {-8,
     {1, 63},
     false,
     STATE_BROKEN,
     "x",
     {{"no"}, {"no", "no", "other"}},
     commands + 1,
     clients + 1},
};

static void publish(const char *text, struct client *client)
{
    current = thread_current = twin = library_current = text;
    library_publish(text);
    server.current_client = client;
    library_state.text = text;
}

static void *phases(void *unused)
{
    publish("one", clients);
    first();
    publish("two", clients + 1);
    second();
    publish(NULL, NULL);
    idle();
    return NULL;
}

static void *other_thread(void *unused)
{
    thread_current = "two";
    library_publish("two");
    second();
    return NULL;
}

static void threads(void)
{
    pthread_t other;

    thread_current = "one";
    library_publish("one");
    pthread_create(&other, NULL, other_thread, NULL);
    first();
    pthread_join(other, NULL);
}

/* Far from anything that is touched: the kernel maps 64 KiB around each fault. */
static const struct {
    char before[1 << 18];
    char text[8];
    char after[1 << 18];
} far = {"", "far", ""};

static void in_child(const char *text)
{
    if (fork() == 0) {
        current = text;
        first();
        _exit(0);
    }
    wait(NULL);
}

static const char *map_file(const char *path, int protection)
{
    return mmap(NULL, 4096, protection, MAP_SHARED, open(path, O_RDWR), 0);
}

static void count_up(void)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end; counter++)
        work(10000);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "phases";

    seconds = number_argument(argc, argv, 2, seconds);
    if (getenv("AWAIT_INPUT")) {
        current = "waiting";
        ready();
        getchar();
    }
    if (strcmp(name, "threads") == 0) {
        threads();
    } else if (strcmp(name, "rodata") == 0) {
        in_child(far.text);
    } else if (strcmp(name, "read-only") == 0 || strcmp(name, "writable") == 0) {
        in_child(map_file(argv[3], *name == 'w' ? PROT_READ | PROT_WRITE : PROT_READ));
    } else if (strcmp(name, "wild") == 0) {
        in_child((const char *)64);
    } else if (strcmp(name, "count") == 0) {
        count_up();
    } else if (strcmp(name, "texts") == 0) {
        for (int i = 3; i < argc; i++) {
            current = argv[i];
            first();
        }
    } else if (strcmp(name, "exec") == 0) {
        current = "before";
        work_for(seconds);
        execv(argv[3], argv + 3);
    } else {
#ifdef OWN_OPS
        OPSCOPE_NAMED("own");
#endif
        phases(NULL);
    }
    return 0;
}
