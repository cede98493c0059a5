#include "base/host.h"

#include "base/fd.h"
#include "base/time.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const struct host *current = &this_host;

const struct host *host_current(void)
{
    return g_atomic_pointer_get(&current);
}

void host_use(const struct host *other)
{
    g_atomic_pointer_set(&current, other);
}

/* A time namespace shifts our CLOCK_MONOTONIC, but not the kernel's. */
static void *read_offset(void *offset)
{
    g_autofree char *text = NULL;
    char *at;

    if (g_file_get_contents("/proc/self/timens_offsets", &text, NULL, NULL) &&
        (at = strstr(text, "monotonic"))) {
        int64_t seconds = g_ascii_strtoll(at + strlen("monotonic"), &at, 10);
        *(int64_t *)offset = seconds * SECOND + g_ascii_strtoll(at, NULL, 10);
    }
    return NULL;
}

static int64_t read_clock(void *unused)
{
    static GOnce once = G_ONCE_INIT;
    static int64_t offset;

    g_once(&once, read_offset, &offset);
    return clock_now(CLOCK_MONOTONIC) - offset;
}

static int64_t read_epoch(void *unused)
{
    return clock_now(CLOCK_REALTIME) - read_clock(NULL);
}

static char *path_of(uint32_t pid, const char *name)
{
    return pid ? g_strdup_printf("/proc/%u/%s", pid, name) : g_strconcat("/proc/", name, NULL);
}

static int open_file(void *unused, uint32_t pid, const char *name, int flags)
{
    g_autofree char *path = path_of(pid, name);

    return fd_checked(open(path, flags | O_CLOEXEC));
}

/* For a file of no known size, g_file_get_contents() sets up a stdio stream, which costs more. */
static GBytes *read_whole(const char *path)
{
    g_auto(owned_fd) fd = fd_checked(open(path, O_RDONLY | O_CLOEXEC));
    g_autoptr(GByteArray) all = g_byte_array_new();

    return fd >= 0 && fd_read_all(fd, all) ? g_byte_array_free_to_bytes(g_steal_pointer(&all))
                                           : NULL;
}

static GBytes *read_range(const char *path, uint64_t offset, size_t size)
{
    g_auto(owned_fd) fd = fd_checked(open(path, O_RDONLY | O_CLOEXEC));
    g_autofree void *data = g_malloc(size);

    return fd >= 0 && fd_read_at(fd, data, size, offset)
               ? g_bytes_new_take(g_steal_pointer(&data), size)
               : NULL;
}

static GBytes *list_numbers(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    GByteArray *numbers = g_byte_array_new();

    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        uint32_t number = (uint32_t)strtoul(name, NULL, 10);
        if (number)
            g_byte_array_append(numbers, (const guint8 *)&number, sizeof number);
    }
    return g_byte_array_free_to_bytes(numbers);
}

static GBytes *list_names(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    GString *names = folder ? g_string_new(NULL) : NULL;

    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_string_append_c(g_string_append(names, name), '/');
    return names ? g_string_free_to_bytes(names) : NULL;
}

static bool is_gone(pid_t pid, pid_t tid)
{
    return (tid ? tgkill(pid, tid, 0) : kill(pid, 0)) != 0 && errno == ESRCH;
}

static GBytes *answer(void *unused, const struct question *question)
{
    g_autofree char *path = path_of(question->pid, question->name);
    char *text;

    switch (question->kind) {
    case ASK_FILE:
        return read_whole(path);
    case ASK_RANGE:
        return read_range(path, question->offset, question->size);
    case ASK_LINK:
        return (text = g_file_read_link(path, NULL)) ? g_bytes_new_take(text, strlen(text)) : NULL;
    case ASK_NUMBERS:
        return list_numbers(path);
    case ASK_NAMES:
        return list_names(path);
    case ASK_GONE:
        return is_gone((pid_t)question->pid, (pid_t)question->offset) ? g_bytes_new(NULL, 0) : NULL;
    }
    return NULL;
}

const struct host this_host = {NULL, read_clock, read_epoch, answer, open_file};
