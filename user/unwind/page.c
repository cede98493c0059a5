#include "unwind/page.h"

#include <string.h>

static void start_part(struct unwind_page *page)
{
    struct unwind_part *part = &page->part[page->part_count++];

    memset(part->start, 0xff, sizeof part->start);
    memset(part->rule, 0, sizeof part->rule);
    page->row_count = 0;
}

static void append(struct unwind_page *page, uint64_t start, packed_rule rule)
{
    struct unwind_part *part = &page->part[page->part_count - 1];

    part->start[page->row_count] = (uint16_t)start;
    part->rule[page->row_count++] = rule;
}

void page_start(struct unwind_page *page)
{
    page->part_count = 0;
    start_part(page);
}

bool page_is_full(const struct unwind_page *page)
{
    return page->row_count == PART_ROWS;
}

void page_add_row(struct unwind_page *page, uint64_t start, struct unwind_rule rule)
{
    packed_rule packed = rule_pack(rule);

    if (page_is_full(page) ||
        (page->row_count && packed == page->part[page->part_count - 1].rule[page->row_count - 1]))
        return;
    if (page->row_count == PART_ROWS - 1 && page->part_count < PAGE_PARTS) {
        append(page, start, RULE_MORE);
        start_part(page);
        append(page, 0, RULE_ASK);
    }
    append(page, start, page->row_count < PART_ROWS - 1 ? packed : RULE_ASK);
}
