/*
 * Works in spans, through a writer that is linked in or, with -DOPENED, named by $WRITER.
 *
 *   spans shares SECONDS   on two threads, while a third never touches the writer
 *   spans forked SECONDS   in a child
 *   spans siblings SECONDS in two children, which open the writer at different addresses
 *   spans reopen SECONDS   a span, then dlclose and work outside any, then a span again
 *   spans serve            one span that runs and one that sleeps, until it is killed
 *
 * With a third argument it waits for a line before it works.
 * $CONTEXT is the schema of its process context, "none", or "late" for keys that come later.
 */
#include "spans.h"
#include "work.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void (*enter)(uint64_t id, const char *route);
static void (*leave)(void);
static double seconds;
static pthread_barrier_t in_spans;

static void *open_writer(void)
{
    void *writer = NULL;

#ifdef OPENED
    writer = dlopen(getenv("WRITER"), RTLD_LAZY);
    if (!writer)
        exit(puts(dlerror()));
    enter = dlsym(writer, "span_enter");
    leave = dlsym(writer, "span_leave");
#else
    enter = span_enter;
    leave = span_leave;
#endif
    usleep(200000); /* for a profiler that is short of CPU to find it */
    return writer;
}

struct message {
    size_t size;
    char bytes[512];
};

static struct message joined(struct message first, struct message second)
{
    memcpy(first.bytes + first.size, second.bytes, second.size);
    first.size += second.size;
    return first;
}

/* A protobuf field of under 128 bytes. */
static struct message field(int number, struct message content)
{
    return joined((struct message){2, {(char)(number << 3 | 2), (char)content.size}}, content);
}

static struct message text(const char *string)
{
    struct message content = {strlen(string)};

    memcpy(content.bytes, string, content.size);
    return field(1, content);
}

static struct message attribute(int number, const char *key, struct message value)
{
    return field(number, joined(text(key), field(2, value)));
}

static void publish_process(const char *schema, int has_route)
{
    static struct message payload;
    static volatile struct {
        char signature[8];
        uint32_t version, size;
        uint64_t timestamp;
        const char *payload;
    } *header;
    struct message keys = field(1, text("datadog.local_root_span_id"));

    if (!header) {
        int fd = memfd_create("OTEL_CTX", 0);

        if (ftruncate(fd, sizeof *header) != 0)
            exit(1);
        header = mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
        memcpy((void *)header, "OTEL_CTX\2", 9);
    }
    header->timestamp = 0;
    keys = has_route ? joined(keys, field(1, text("route"))) : keys;
    payload = field(1, joined(attribute(1, "service.name", text("shop")),
                              attribute(1, "host.name", text("somewhere"))));
    payload = joined(payload, attribute(2, "threadlocal.schema_version", text(schema)));
    payload = joined(payload, attribute(2, "threadlocal.attribute_key_map", field(5, keys)));
    header->size = (uint32_t)payload.size;
    header->payload = payload.bytes;
    __sync_synchronize();
    header->timestamp = (uint64_t)(1e9 * seconds_on(CLOCK_BOOTTIME));
}

FRAME static void cart(double length)
{
    work_for(length);
}

FRAME static void search(double length)
{
    work_for(length);
}

FRAME static void bare(double length)
{
    work_for(length);
}

static void *requests(void *unused)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
        enter(0xca, "/cart");
        cart(0.003);
        enter(0x5e, "/search");
        search(0.002);
        leave();
        bare(0.001);
    }
    return NULL;
}

static void *stranger(void *unused)
{
    usleep(250000);
    bare(seconds / 2);
    return NULL;
}

static void *sleeper(void *unused)
{
    enter(0x51, "/asleep");
    pthread_barrier_wait(&in_spans);
    pause();
    return NULL;
}

static int siblings(void)
{
    for (size_t i = 1; i <= 2; i++) {
        if (fork() != 0)
            continue;
        for (size_t pages = 0; pages < 100 * i; pages++)
            if (mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
                return 1;
        open_writer();
        requests(NULL);
        return 0;
    }
    bare(seconds);
    while (wait(NULL) > 0)
        continue;
    return 0;
}

int main(int argc, char **argv)
{
    const char *context = getenv("CONTEXT") ? getenv("CONTEXT") : "tlsdesc_v1_dev";
    int is_late = strcmp(context, "late") == 0;
    pthread_t other, early = 0;

    seconds = number_argument(argc, argv, 2, 0.1);
    if (strcmp(argv[1], "siblings") == 0)
        return siblings();
    if (strcmp(context, "none") != 0)
        publish_process(is_late ? "tls_v1" : context, !is_late);
    if (strcmp(argv[1], "shares") == 0)
        pthread_create(&early, NULL, stranger, NULL);
    void *writer = open_writer();
    if (argc > 3) {
        ready();
        getchar();
    }
    if (is_late) {
        bare(0.1);
        publish_process("tls_v1", 1);
    }
    if (strcmp(argv[1], "shares") == 0) {
        pthread_create(&other, NULL, requests, NULL);
        requests(NULL);
        pthread_join(other, NULL);
        pthread_join(early, NULL);
    } else if (strcmp(argv[1], "forked") == 0) {
        bare(0.1);
        if (fork() == 0)
            requests(NULL);
        wait(NULL);
    } else if (strcmp(argv[1], "reopen") == 0) {
        enter(0xca, "/cart");
        cart(seconds);
        dlclose(writer);
        bare(seconds);
        open_writer();
        bare(seconds / 2);
        enter(0x5e, "/search");
        search(seconds);
    } else {
        pthread_barrier_init(&in_spans, NULL, 2);
        pthread_create(&other, NULL, sleeper, NULL);
        enter(0xca, "/cart");
        pthread_barrier_wait(&in_spans);
        ready();
        for (;;)
            cart(1);
    }
    return 0;
}
