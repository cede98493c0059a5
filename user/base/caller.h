/* The user behind sudo. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct caller {
    uid_t uid;
    gid_t gid;
};

/* False unless we are root by way of another user's sudo. */
bool caller_of_sudo(struct caller *caller);
