/* Reads a file's code through a buffer, for the many small reads of a pass over it. */
#pragma once

#include "elf/elf_file.h"

struct code_window {
    const elf_file *file;
    uint64_t start; /* a vaddr */
    size_t size;
    uint8_t *bytes; /* NULL until the first read; g_free() it */
};

/* As elf_file_read(). */
bool code_window_read(struct code_window *window, uint64_t vaddr, void *buffer, size_t size);
