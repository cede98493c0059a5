#include "base/proc.h"

#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

char *proc_read(uint32_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);
    char *text = NULL;

    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

int proc_open(uint32_t pid, const char *name, int flags)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);

    return open(path, flags | O_CLOEXEC);
}

bool proc_read_stat(uint32_t pid, int first, uint64_t *numbers, size_t count)
{
    g_autofree char *text = proc_read(pid, "stat");
    /* The second field is the command's name, which may hold spaces and brackets itself. */
    char *at = text ? strrchr(text, ')') : NULL;

    for (int field = 2; at && field < first; field++)
        at = strchr(at + 1, ' ');
    for (size_t i = 0; at && i < count; i++)
        numbers[i] = strtoull(at, &at, 10);
    return at != NULL;
}
