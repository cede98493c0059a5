/* File descriptors owned by a scope, and reads and writes that finish their job. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOO_MANY_FILES "Too many open files; raise ulimit -n, or the unit's LimitNOFILE="

/* Declare as `g_auto(owned_fd) fd = open(...)`; hand over with g_steal_fd(). */
typedef int owned_fd;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(owned_fd, close, -1)

/*
 * Returns the result of a call that creates descriptors, and counts it if it failed with EMFILE or
 * ENFILE. Most callers take any failure to mean that a process has exited, which hides that cause.
 */
int fd_checked(int result);
/* Returns how many such failures there have been. */
unsigned fd_shortages(void);
/* Whether `count` more descriptors could be opened now. */
bool fd_has_room(int count);

/* False unless all `size` bytes were there. */
bool fd_read_at(int fd, void *buffer, size_t size, uint64_t offset);

/* Appends the rest of a file to `all`. False, with errno set, if a read fails before its end. */
bool fd_read_all(int fd, GByteArray *all);

/* False, with errno set, unless all was written. */
bool fd_write_all(int fd, const void *data, size_t size);

/*
 * Opens for reading what an O_PATH descriptor names, and closes that descriptor. Gives -1 unless it
 * is a regular file: merely opening a FIFO or a device can block or have effects.
 */
int fd_reopen_regular(int path_fd);
/* Opens a path for reading, with the same check. */
int fd_open_regular(const char *path);

/* Whether a file's size or modification time differs from an earlier fstat(), or cannot be read. */
bool fd_has_changed(int fd, const struct stat *before);
