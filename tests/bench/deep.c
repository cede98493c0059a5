/*
 * Works at the end of 32 frames, the C library's three included. Each has its own function, and
 * together they take about 2 KB of stack.
 */
#include "../workloads/work.h"

#include <opscope.h>

static FRAME void level0(void)
{
    OPSCOPE_NAMED("work");
    work(10000000);
}

#define LEVEL(own, below)                                                                          \
    static FRAME void level##own(void)                                                             \
    {                                                                                              \
        char locals[8 + (own) % 7 * 16];                                                           \
        __asm__ __volatile__("" : : "r"(locals) : "memory");                                       \
        level##below();                                                                            \
    }

/* clang-format off */
LEVEL(1, 0) LEVEL(2, 1) LEVEL(3, 2) LEVEL(4, 3) LEVEL(5, 4) LEVEL(6, 5) LEVEL(7, 6) LEVEL(8, 7)
LEVEL(9, 8) LEVEL(10, 9) LEVEL(11, 10) LEVEL(12, 11) LEVEL(13, 12) LEVEL(14, 13) LEVEL(15, 14)
LEVEL(16, 15) LEVEL(17, 16) LEVEL(18, 17) LEVEL(19, 18) LEVEL(20, 19) LEVEL(21, 20) LEVEL(22, 21)
LEVEL(23, 22) LEVEL(24, 23) LEVEL(25, 24) LEVEL(26, 25) LEVEL(27, 26)

int main(void)
{
    for (;;)
        level27();
}
