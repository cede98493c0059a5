#include "arch/false_rows.h"

bool row_is_false(struct code_window *window, fde *entry, const struct fde_row *row, uint64_t vaddr,
                  uint64_t *end)
{
    return false;
}
