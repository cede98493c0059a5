#include "elf/origin.h"

#include <unistd.h>

origin *origin_new(const origin *fields)
{
    return (origin *)g_atomic_rc_box_dup(sizeof *fields, fields);
}

origin *origin_ref(origin *from)
{
    return from ? g_atomic_rc_box_acquire(from) : NULL;
}

static void clear(void *from)
{
    close(((origin *)from)->root_fd);
}

void origin_unref(origin *from)
{
    if (from)
        g_atomic_rc_box_release_full(from, clear);
}
