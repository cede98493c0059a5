/* File descriptors owned by a scope, and reads and writes that finish their job. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

/* Declare as `g_auto(owned_fd) fd = open(...)`; hand over with g_steal_fd(). */
typedef int owned_fd;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(owned_fd, close, -1)

/* False unless all `size` bytes were there. */
bool fd_read_at(int fd, void *buffer, size_t size, uint64_t offset);

/* False, with errno set, unless all was written. */
bool fd_write_all(int fd, const void *data, size_t size);

/*
 * Opens for reading what an O_PATH descriptor names, and closes that descriptor. Gives -1 unless it
 * is a regular file: merely opening a FIFO or a device can block or have effects.
 */
int fd_reopen_regular(int path_fd);
