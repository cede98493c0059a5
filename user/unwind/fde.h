/*
 * One function's entry in the call frame information: a small program that yields a table, whose
 * rows say for each stretch of the function where its caller's registers are.
 *
 * libdw can run these too, but always from the top, and with as much memory as they ask for. Here a
 * row costs at most FDE_STRIDE bytes of program, however long or hostile that is.
 */
#pragma once

#include "records.h"
#include "unwind/reader.h"

#include <glib.h>

#define FDE_STRIDE 4096

enum location_kind {
    LOCATION_UNCHANGED,
    LOCATION_UNDEFINED,
    LOCATION_AT_CFA,        /* in memory, at the frame address plus `value` */
    LOCATION_CFA_PLUS,      /* the frame address plus `value` */
    LOCATION_REGISTER,      /* register `number` plus `value` */
    LOCATION_AT_EXPRESSION, /* in memory, where fde_expression() points */
    LOCATION_EXPRESSION,
};

struct location {
    int32_t value;
    uint8_t number;
    uint8_t kind;
};

struct fde_row {
    struct location cfa; /* the frame address */
    struct location of[MACHINE_REGISTERS];
};

struct fde_header {
    uint64_t start; /* vaddrs */
    uint64_t end;
    uint64_t code_factor;
    uint64_t data_factor;
    uint64_t return_column;
    bool is_signal_frame;
};

typedef struct fde fde;

/* Copies the instructions: those that many entries share, and its own. */
fde *fde_new(const struct fde_header *header, struct reader common, struct reader own);
fde *fde_ref(fde *entry);
void fde_unref(fde *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fde, fde_unref)

const struct fde_header *fde_header(const fde *entry);

/*
 * The row at a vaddr of the function, and where it ends. The return address is of[REG_PC]. False if
 * the program is invalid. Rising vaddrs are the cheapest.
 */
bool fde_find_row(fde *entry, uint64_t vaddr, struct fde_row *row, uint64_t *end);

/* The bytes of a location's expression, borrowed from the entry. */
struct reader fde_expression(const fde *entry, struct location location);
