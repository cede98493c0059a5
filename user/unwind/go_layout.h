/* The table of functions that Go's runtime keeps for its own tracebacks, from Go 1.18 on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define GO_TABLE_SECTION ".gopclntab"
#define GO_RELOCATED_TABLE_SECTION ".data.rel.ro.gopclntab"
#define GO_MODULE_SECTION ".go.module"
#define GO_MODULE_TEXT 176 /* where in that section the start of Go's code is */

#define GO_1_18_MAGIC 0xfffffff0
#define GO_1_20_MAGIC 0xfffffff1

struct go_header {
    uint32_t magic;
    uint8_t machine[4];
    uint64_t function_count, file_count;
    uint64_t text; /* 0 where it is left to a relocation, and from Go 1.26 on */
    uint64_t names, units, files, values, functions; /* offsets from this header */
};

/* One more follows the last function's, to give its end. */
struct go_entry {
    uint32_t start;    /* from `text` */
    uint32_t function; /* from `functions`: the start again, the offset of the name, and more */
};

static inline bool go_header_is_known(const struct go_header *header)
{
    return header->magic == GO_1_18_MAGIC || header->magic == GO_1_20_MAGIC;
}
