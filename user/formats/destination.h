/*
 * Where output goes. A file is written aside and renamed, so that a reader never sees half of one
 * and a failure leaves the old one. Devices, FIFOs and descriptors are written in place.
 * Under sudo, a new file belongs to the user who called sudo.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct destination destination;

/* The descriptor that "-", /dev/stderr, /dev/fd/3 or the like stands for; otherwise -1. */
int destination_descriptor(const char *path);

/* Finds out now, leaving nothing behind, whether the path could be written later. */
bool destination_check(const char *path, GError **error);

destination *destination_open(const char *path, GError **error);
bool destination_write(destination *to, const void *data, size_t size, GError **error);
/* With `keep_old`, a file that is replaced stays as PATH.old. */
bool destination_commit(destination *to, bool keep_old, GError **error);
/* Discards what has not been committed. */
void destination_free(destination *to);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(destination, destination_free)

/* Open, write and commit in one. */
bool destination_save(const char *path, GBytes *content, bool keep_old, GError **error);
