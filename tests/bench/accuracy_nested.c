/*
 * Twenty ops in five nests of four. Op i is inside op i - 5, so a visit to it passes through the
 * ops around it, each of which does its own work first. One chain of multiplications runs through
 * all of them: the CPU cannot overlap two ops, and time is in proportion to steps.
 *
 *     accuracy_nested run CPU_SECONDS STEPS:VISITS...   all visits in a shuffled order, repeatedly
 *     accuracy_nested time ROUNDS STEPS:VISITS...       a line a round: the ns of one call of each
 *                                                       op in a batch, and of one shuffled pass
 */
#include "../workloads/work.h"

#include <opscope.h>
#include <string.h>
#include <unistd.h>

#define NESTS 5
#define OPS (4 * NESTS)
#define MOST_VISITS (1 << 20)
#define BATCH_STEPS 1000000

static struct op {
    opscope_id id;
    long steps;
} ops[OPS];
static uint8_t visits[MOST_VISITS];
static long visit_count;

HELPER uint64_t chain(uint64_t value, long steps)
{
    for (long i = 0; i < steps; i++)
        __asm__ __volatile__("imul %0, %0" : "+r"(value));
    return value;
}

static FRAME void pass(void)
{
    uint64_t value = 3;

    for (long i = 0; i < visit_count; i++) {
        const struct op *last = &ops[visits[i]], *op = &ops[visits[i] % NESTS];
        OPSCOPE(op->id);

        value = chain(value, op->steps);
        while (op != last) {
            op += NESTS;
            opscope_enter(op->id);
            value = chain(value, op->steps);
        }
    }
}

static FRAME double time_batch(const struct op *op)
{
    long calls = BATCH_STEPS / op->steps;
    uint64_t value = 3;
    double start = cpu_seconds();

    for (long i = 0; i < calls; i++) {
        OPSCOPE(op->id);
        value = chain(value, op->steps);
    }
    return (cpu_seconds() - start) * 1e9 / (double)calls;
}

static void time_round(void)
{
    for (int i = 0; i < OPS; i++)
        printf("%f ", time_batch(&ops[i]));
    double start = cpu_seconds();
    pass();
    printf("%f\n", (cpu_seconds() - start) * 1e9);
}

static void add_op(int index, const char *description)
{
    char name[8], *rest;

    snprintf(name, sizeof name, "%d", index);
    ops[index] = (struct op){opscope_register(name), strtol(description, &rest, 10)};
    for (long left = strtol(rest + 1, NULL, 10); left > 0 && visit_count < MOST_VISITS; left--) {
        long place = random() % (visit_count + 1);

        visits[visit_count++] = visits[place];
        visits[place] = (uint8_t)index;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3 + OPS)
        return 2;
    double amount = strtod(argv[2], NULL);

    srandom((unsigned)getpid());
    for (int i = 0; i < OPS; i++)
        add_op(i, argv[3 + i]);
    if (strcmp(argv[1], "time") == 0)
        for (int round = 0; round < amount; round++)
            time_round();
    else
        while (cpu_seconds() < amount)
            pass();
    return 0;
}
