/* The files of /proc/PID. A thread's id will do for a PID. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The whole text, or NULL. Free with g_free(). */
char *proc_read(uint32_t pid, const char *name);

/* As open(), and closed on exec. */
int proc_open(uint32_t pid, const char *name, int flags);

/* `count` numbers of /proc/PID/stat, from the field `first` (4 or later) as proc(5) counts them. */
bool proc_read_stat(uint32_t pid, int first, uint64_t *numbers, size_t count);
