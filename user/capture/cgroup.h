/* The place of a cgroup (version 2) that may come and go, or not exist yet. */
#pragma once

#include "records.h"

#include <glib.h>
#include <stdbool.h>

typedef struct cgroup_place cgroup_place;

/* `path` is a full one, or relative to the cgroup2 mount, with or without a leading slash. */
cgroup_place *cgroup_place_new(const char *path, GError **error);
void cgroup_place_free(cgroup_place *place);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cgroup_place, cgroup_place_free)

/* Its full path. */
const char *cgroup_place_folder(const cgroup_place *place);

/* The same for BPF. */
const struct cgroup_path *cgroup_place_path(const cgroup_place *place);

/* The processes (uint32_t) that are in it or below it now. */
GArray *cgroup_place_members(const cgroup_place *place);
