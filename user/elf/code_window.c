#include "elf/code_window.h"

#include <string.h>

#define WINDOW_SIZE 4096
#define LOOKBACK 256 /* bytes that are kept before a read, as the next may start earlier */

static bool holds(const struct code_window *window, uint64_t vaddr, size_t size)
{
    return size <= window->size && vaddr - window->start <= window->size - size;
}

static void move_to(struct code_window *window, uint64_t vaddr)
{
    uint64_t file_offset;
    uint64_t rest = elf_file_bytes_from(window->file, vaddr, &file_offset);
    bool has_room_before =
        elf_file_bytes_from(window->file, vaddr - LOOKBACK, &file_offset) == rest + LOOKBACK;
    uint64_t back = has_room_before ? LOOKBACK : 0;

    if (!window->bytes)
        window->bytes = g_malloc(WINDOW_SIZE);
    window->start = vaddr - back;
    window->size = MIN(rest + back, WINDOW_SIZE);
    if (!elf_file_read(window->file, window->start, window->bytes, window->size))
        window->size = 0;
}

bool code_window_read(struct code_window *window, uint64_t vaddr, void *buffer, size_t size)
{
    if (!holds(window, vaddr, size))
        move_to(window, vaddr);
    if (!window->size || !holds(window, vaddr, size))
        return elf_file_read(window->file, vaddr, buffer, size);
    memcpy(buffer, window->bytes + (vaddr - window->start), size);
    return true;
}
