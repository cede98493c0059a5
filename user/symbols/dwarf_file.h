/* One file's DWARF, open in libdw. Only for the sandbox: it maps the file and trusts libdw. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

struct unit_range {
    uint64_t start;
    uint64_t end;
    Dwarf_Off unit; /* the offset of its DIE */
};

struct dwarf_file {
    Elf *elf[2]; /* the file itself, and the one that it shares with others through dwz */
    Dwarf *dwarf[2];
    void **buffers; /* of the sections that we decompressed */
    size_t buffer_count;
    /* Sorted. Made from the units themselves, since clang leaves .debug_aranges out. */
    struct unit_range *ranges;
    size_t range_count;
};

/* Borrows the descriptors; `alt_fd` may be -1. On failure `problem` is a clause that says why. */
struct dwarf_file *dwarf_file_new(int fd, int alt_fd, const char **problem);
void dwarf_file_free(struct dwarf_file *file);

/* Whether a range is one of code that the linker kept: the others start at 0, 1, -1 or -2. */
static inline bool is_live_range(uint64_t start, uint64_t end)
{
    return start > 1 && end > start;
}
