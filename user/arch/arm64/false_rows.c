#include "arch/false_rows.h"

#include "arch/instruction.h"
#include "encoding.h"

#define LONGEST_LOGUE 24 /* instructions of a prologue or an epilogue */
#define LOOKAHEAD 232

/*
 * The lazy resolver of some versions of glibc leaves out of its frame address the two words that
 * the PLT has pushed. It can be recognised because it saves its return address above the frame
 * address.
 */
static bool is_in_resolver(fde *entry, const struct fde_row *row, uint64_t end)
{
    const struct fde_header *function = fde_header(entry);
    struct fde_row second;

    if (end == function->start + INSTRUCTION_SIZE && fde_find_row(entry, end, &second, &end))
        row = &second;
    return row->cfa.value < 0 ||
           (row->of[REG_PC].kind == LOCATION_AT_CFA && row->of[REG_PC].value == 8);
}

/*
 * Later versions of LLVM pop a frame an instruction before they say that its registers are
 * restored. What lies below the stack pointer is lost when a signal arrives.
 */
static bool reads_popped_frame(const struct fde_row *row)
{
    return row->of[REG_PC].kind == LOCATION_AT_CFA && row->cfa.value + row->of[REG_PC].value < 0;
}

static struct instruction decode(const uint32_t *word)
{
    struct instruction decoded;

    instruction_decode(&(struct reader){(const uint8_t *)word, sizeof *word}, &decoded);
    return decoded;
}

static bool changes(const struct instruction *decoded, unsigned number)
{
    bool transfers = decoded->effect == EFFECT_LOAD || decoded->effect == EFFECT_STORE;

    if (number == REG_FP)
        return decoded->effect == EFFECT_LOAD && decoded->fp.happens;
    return decoded->effect == EFFECT_ADD_SP || (transfers && decoded->value);
}

/*
 * LLVM before 15 describes a prologue only at its end, and an epilogue not at all. So a row is
 * wrong after an instruction that changes the frame address's base register without starting a new
 * row, and stays wrong until the next call, jump or return.
 */
bool row_is_false(struct code_window *window, fde *entry, const struct fde_row *row, uint64_t vaddr,
                  uint64_t *end)
{
    const struct fde_header *function = fde_header(entry);
    uint64_t here = vaddr - vaddr % INSTRUCTION_SIZE;
    unsigned base = row->cfa.number;
    uint32_t code[LONGEST_LOGUE + LOOKAHEAD];

    if (row->cfa.kind != LOCATION_REGISTER || (base != REG_SP && base != REG_FP) ||
        function->is_signal_frame || row->of[REG_PC].kind == LOCATION_UNDEFINED ||
        here < function->start)
        return false;
    if (base == REG_SP && (reads_popped_frame(row) || is_in_resolver(entry, row, *end)))
        return true;
    size_t before = MIN((here - function->start) / INSTRUCTION_SIZE, LONGEST_LOGUE);
    size_t after = MIN((*end - here) / INSTRUCTION_SIZE, LOOKAHEAD);
    uint64_t start = here - before * INSTRUCTION_SIZE;

    if (!after || !code_window_read(window, start, code, (before + after) * INSTRUCTION_SIZE))
        return false;
    for (size_t i = before; i-- > 0;) {
        struct instruction earlier = decode(&code[i]);
        struct fde_row then;
        uint64_t until;

        if (earlier.effect >= EFFECT_CALL && earlier.effect != EFFECT_BRANCH)
            break;
        if (!changes(&earlier, base))
            continue;
        if (!fde_find_row(entry, start + i * INSTRUCTION_SIZE, &then, &until) || until <= vaddr)
            break;
        *end = here + INSTRUCTION_SIZE;
        return true;
    }
    for (size_t i = 0; i < after; i++) {
        struct instruction next = decode(&code[before + i]);

        if (changes(&next, base) || i + 1 == LOOKAHEAD) {
            *end = here + (i + 1) * INSTRUCTION_SIZE;
            break;
        }
    }
    return false;
}
