/* Where a file's functions start and end, going by its unwind data, which `strip` leaves in. */
#pragma once

#include "elf/elf_file.h"

typedef struct function_ranges function_ranges;

/* Empty for a file with no unwind data. */
function_ranges *function_ranges_new(const elf_file *file);
void function_ranges_free(function_ranges *ranges);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(function_ranges, function_ranges_free)

size_t function_ranges_count(const function_ranges *ranges);

/* How many bytes of a stretch of code lie in no function, leaving out the padding between them. */
uint64_t function_ranges_missing(const function_ranges *ranges, uint64_t vaddr, uint64_t size);

/*
 * The start of the function that holds a vaddr. Between functions it is the start of that stretch
 * and the result is false.
 */
bool function_ranges_find(const function_ranges *ranges, uint64_t vaddr, uint64_t *start);
