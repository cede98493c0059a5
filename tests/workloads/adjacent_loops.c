/* Loops that an optimizer would like to move. Of each kind, one does three times the other. */
#include "work.h"

#include <opscope.h>

static uint64_t cells[4096];

static uint64_t in_registers(uint64_t value, int steps)
{
    for (int i = 0; i < steps; i++)
        value = (value ^ value >> 29) * 0x9e3779b97f4a7c15U;
    return value;
}

static void in_memory(int passes)
{
    for (int pass = 0; pass < passes; pass++)
        for (int i = 1; i < 4096; i++)
            cells[i] = (cells[i] ^ cells[i - 1] >> 29) * 0x9e3779b97f4a7c15U + 1;
}

int main(int argc, char **argv)
{
    opscope_id ops[] = {opscope_register("registers 1"), opscope_register("registers 3"),
                        opscope_register("memory 1"), opscope_register("memory 3")};
    uint64_t a = (uint64_t)argc, b = a + 1;

    while (cpu_seconds() < 0.8) {
        for (int round = 0; round < 20; round++) {
            /* Rounds that are all alike could fall in step with the timer. */
            int steps = 5000 + rand() % 10000;
            opscope_token token = opscope_enter(ops[0]);
            OPSCOPE_KEEP(a);
            a = in_registers(a, steps);
            OPSCOPE_KEEP(a);
            opscope_switch(ops[1]);
            OPSCOPE_KEEP(b);
            b = in_registers(b, 3 * steps);
            OPSCOPE_KEEP(b);
            opscope_switch(ops[2]);
            in_memory(2);
            opscope_switch(ops[3]);
            in_memory(6);
            opscope_leave(token);
        }
    }
    return a + b + cells[4095] == 1;
}
