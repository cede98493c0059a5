#include "unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 64
#define MAX_STEPS 1000 /* an expression can loop */

struct machine {
    const struct expression_context *context;
    uint64_t stack[MAX_DEPTH];
    size_t depth;
    enum expression_result result;
};

static void push(struct machine *m, uint64_t value)
{
    if (m->depth == MAX_DEPTH)
        m->result = EXPRESSION_INVALID;
    else
        m->stack[m->depth++] = value;
}

static uint64_t peek(struct machine *m, uint64_t below_top)
{
    if (below_top < m->depth)
        return m->stack[m->depth - 1 - below_top];
    m->result = EXPRESSION_INVALID;
    return 0;
}

static uint64_t pop(struct machine *m)
{
    uint64_t value = peek(m, 0);

    m->depth -= m->depth > 0;
    return value;
}

static void push_register(struct machine *m, uint64_t number, uint64_t offset)
{
    const struct registers *registers = m->context->registers;

    if (number < MACHINE_REGISTERS && registers->known & 1U << number)
        push(m, registers->value[number] + offset);
    else
        m->result = EXPRESSION_UNREADABLE;
}

static void dereference(struct machine *m, uint64_t size)
{
    uint64_t value = 0;

    if (size > sizeof value)
        m->result = EXPRESSION_INVALID;
    else if (!memory_read(m->context->pages, pop(m), &value, size))
        m->result = EXPRESSION_UNREADABLE;
    else
        push(m, value);
}

static bool apply_binary(uint8_t atom, uint64_t a, uint64_t b, uint64_t *value)
{
    int64_t signed_a = (int64_t)a;
    int64_t signed_b = (int64_t)b;

    /* clang-format off */
    switch (atom) {
    case DW_OP_and:   *value = a & b; return true;
    case DW_OP_or:    *value = a | b; return true;
    case DW_OP_xor:   *value = a ^ b; return true;
    case DW_OP_plus:  *value = a + b; return true;
    case DW_OP_minus: *value = a - b; return true;
    case DW_OP_mul:   *value = a * b; return true;
    case DW_OP_shl:   *value = b < 64 ? a << b : 0; return true;
    case DW_OP_shr:   *value = b < 64 ? a >> b : 0; return true;
    case DW_OP_shra:  *value = (uint64_t)(signed_a >> MIN(b, 63)); return true;
    case DW_OP_eq:    *value = a == b; return true;
    case DW_OP_ne:    *value = a != b; return true;
    case DW_OP_lt:    *value = signed_a < signed_b; return true;
    case DW_OP_le:    *value = signed_a <= signed_b; return true;
    case DW_OP_gt:    *value = signed_a > signed_b; return true;
    case DW_OP_ge:    *value = signed_a >= signed_b; return true;
    case DW_OP_mod:   *value = b ? a % b : 0; return b != 0;
    case DW_OP_div:
        *value = signed_b == -1 || b == 0 ? -a : (uint64_t)(signed_a / signed_b);
        return b != 0;
    default:
        return false;
    }
    /* clang-format on */
}

/* Operations that take values off the stack and put others back. */
static void apply_to_stack(struct machine *m, const Dwarf_Op *op)
{
    uint64_t top = pop(m);
    uint64_t second, value;

    switch (op->atom) {
    case DW_OP_drop:
        return;
    case DW_OP_plus_uconst:
        value = top + op->number;
        break;
    case DW_OP_neg:
        value = -top;
        break;
    case DW_OP_not:
        value = ~top;
        break;
    case DW_OP_abs:
        value = (int64_t)top < 0 ? -top : top;
        break;
    case DW_OP_swap:
        value = pop(m);
        push(m, top);
        break;
    case DW_OP_rot:
        value = pop(m);
        second = pop(m);
        push(m, top);
        push(m, second);
        break;
    default:
        if (!apply_binary(op->atom, pop(m), top, &value)) {
            m->result = EXPRESSION_INVALID;
            return;
        }
    }
    push(m, value);
}

static void apply(struct machine *m, const Dwarf_Op *op)
{
    uint8_t atom = op->atom;

    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
        push(m, atom - DW_OP_lit0);
    } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
        push(m, op->number);
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        push_register(m, atom - DW_OP_breg0, op->number);
    } else if (atom == DW_OP_bregx) {
        push_register(m, op->number, op->number2);
    } else if (atom == DW_OP_regx || (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)) {
        m->result = EXPRESSION_VALUE;
        push_register(m, atom == DW_OP_regx ? op->number : (uint64_t)atom - DW_OP_reg0, 0);
    } else if (atom == DW_OP_call_frame_cfa) {
        push(m, m->context->cfa);
    } else if (atom == DW_OP_stack_value) {
        m->result = EXPRESSION_VALUE;
    } else if (atom == DW_OP_deref || atom == DW_OP_deref_size) {
        dereference(m, atom == DW_OP_deref ? 8 : op->number);
    } else if (atom == DW_OP_dup || atom == DW_OP_over || atom == DW_OP_pick) {
        push(m, peek(m, atom == DW_OP_pick ? op->number : atom == DW_OP_over));
    } else if (atom != DW_OP_nop) {
        apply_to_stack(m, op);
    }
}

/* The operation that a branch leads to; `count` for the end of the expression. */
static size_t branch_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
    uint64_t offset = branch->offset + 3 + (uint64_t)(int16_t)branch->number;
    size_t index = 0;

    /* libdw gives the operations that it adds at either end offsets that match no real one. */
    while (index < count && ops[index].offset != offset && ops[index].atom != DW_OP_stack_value)
        index++;
    return index;
}

enum expression_result expression_evaluate(const Dwarf_Op *ops, size_t count,
                                           const struct expression_context *context,
                                           uint64_t *result)
{
    struct machine m;
    size_t next = 0;

    m.context = context;
    m.depth = 0;
    m.result = EXPRESSION_ADDRESS;
    for (int steps = 0; next < count && m.result == EXPRESSION_ADDRESS; steps++) {
        const Dwarf_Op *op = &ops[next++];
        if (steps == MAX_STEPS)
            return EXPRESSION_INVALID;
        if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
            apply(&m, op);
        else if (op->atom == DW_OP_skip || pop(&m))
            next = branch_target(ops, count, op);
    }
    if (m.result == EXPRESSION_ADDRESS || m.result == EXPRESSION_VALUE)
        *result = pop(&m);
    return m.result;
}
