#include "base/clock.h"

#include <glib.h>
#include <string.h>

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

int64_t kernel_now(void)
{
    static GOnce once = G_ONCE_INIT;
    static int64_t offset;

    g_once(&once, read_offset, &offset);
    return clock_now(CLOCK_MONOTONIC) - offset;
}
