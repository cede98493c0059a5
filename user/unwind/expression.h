/* Evaluates the DWARF expressions of call frame information. */
#pragma once

#include "unwind/memory.h"

#include <elfutils/libdw.h>

struct registers {
    uint64_t value[MACHINE_REGISTERS]; /* by DWARF number */
    uint32_t known;                    /* a bit for each */
};

struct expression_context {
    const struct registers *registers;
    const memory *pages;
    uint64_t cfa;
};

enum expression_result {
    EXPRESSION_ADDRESS,    /* where the value is */
    EXPRESSION_VALUE,      /* the value itself */
    EXPRESSION_UNREADABLE, /* it needs memory or a register that we do not have */
    EXPRESSION_INVALID,
};

enum expression_result expression_evaluate(const Dwarf_Op *ops, size_t count,
                                           const struct expression_context *context,
                                           uint64_t *result);
