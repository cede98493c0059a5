/*
 * Where a process stands: its root folder and credentials. It is captured while the process lives,
 * so that files which the process names can be opened later, as it would have opened them.
 */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/* Never changes once made, and may be used from any thread. */
typedef struct origin {
    uint32_t pid;
    uint32_t own_pid; /* as its own PID namespace numbers it */
    uid_t uid;
    gid_t gid;
    int root_fd; /* O_PATH */
} origin;

/* Takes over root_fd. */
origin *origin_new(const origin *fields);
origin *origin_ref(origin *from);
void origin_unref(origin *from);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(origin, origin_unref)
