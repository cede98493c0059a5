/*
 * stack_paths SECONDS: goes down ever new paths of 24 turns, f_left for a 0 and f_right for a 1.
 * The op at the end is the path's number modulo 61, so one wrong turn in a stack would show.
 */
#include "opscope.h"
#include "work.h"

#define TURNS 24
#define OPS 61

static opscope_id ops[OPS];

static void f_left(uint32_t path, int turns);
static void f_right(uint32_t path, int turns);

HELPER void go_on(uint32_t path, int turns)
{
    if (turns == 0) {
        OPSCOPE(ops[path % OPS]);
        work(10000);
    } else {
        (path >> (turns - 1) & 1 ? f_right : f_left)(path, turns - 1);
    }
}

static FRAME void f_left(uint32_t path, int turns)
{
    go_on(path, turns);
}

static FRAME void f_right(uint32_t path, int turns)
{
    go_on(path, turns);
}

int main(int argc, char **argv)
{
    double end = number_argument(argc, argv, 1, 1);
    char name[8];

    for (int i = 0; i < OPS; i++) {
        snprintf(name, sizeof name, "%d", i);
        ops[i] = opscope_register(name);
    }
    for (uint32_t count = 0; count % 256 || cpu_seconds() < end; count++)
        go_on(count * 2654435761U % (1U << TURNS), TURNS);
    return 0;
}
