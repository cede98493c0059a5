#include "unwind/function_ranges.h"

#include "unwind/fde_table.h"

#define MAX_PADDING 64
#define MAX_RANGES (1 << 22)

struct range {
    uint64_t start;
    uint64_t end;
};

struct function_ranges {
    GArray *ranges; /* sorted */
};

static void add_table(GArray *ranges, const elf_file *file, enum fde_section section)
{
    g_autoptr(fde_table) table = fde_table_new(file, section);

    for (uint64_t at = 0, next; (next = fde_table_next(table, at)) > at && next != UINT64_MAX;
         at = next) {
        const fde *entry = ranges->len < MAX_RANGES ? fde_table_find(table, next) : NULL;

        if (entry)
            g_array_append_vals(ranges, &(struct range){next, fde_header(entry)->end}, 1);
    }
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

function_ranges *function_ranges_new(const elf_file *file)
{
    function_ranges *result = g_new(function_ranges, 1);

    result->ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    add_table(result->ranges, file, FDE_EH_FRAME);
    add_table(result->ranges, file, FDE_DEBUG_FRAME);
    g_array_sort(result->ranges, compare_ranges);
    return result;
}

void function_ranges_free(function_ranges *ranges)
{
    if (ranges)
        g_array_unref(ranges->ranges);
    g_free(ranges);
}

size_t function_ranges_count(const function_ranges *ranges)
{
    return ranges->ranges->len;
}

uint64_t function_ranges_missing(const function_ranges *ranges, uint64_t vaddr, uint64_t size)
{
    uint64_t end = vaddr + size;
    uint64_t missing = 0;

    for (guint i = 0; vaddr < end; i++) {
        struct range next = i < ranges->ranges->len ? g_array_index(ranges->ranges, struct range, i)
                                                    : (struct range){end, end};
        uint64_t gap = CLAMP(next.start, vaddr, end) - vaddr;
        missing += gap >= MAX_PADDING ? gap : 0;
        vaddr = MAX(vaddr, next.end);
    }
    return missing;
}

bool function_ranges_find(const function_ranges *ranges, uint64_t vaddr, uint64_t *start)
{
    guint low = 0;

    for (guint high = ranges->ranges->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(ranges->ranges, struct range, middle).start <= vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    struct range before =
        low ? g_array_index(ranges->ranges, struct range, low - 1) : (struct range){0, 0};
    *start = vaddr < before.end ? before.start : before.end;
    return vaddr < before.end;
}
