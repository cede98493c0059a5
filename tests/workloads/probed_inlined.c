/* Calls functions through pointers, and also directly, which the compiler inlines. */
#include "probed.h"

static volatile long sink;

static inline __attribute__((always_inline)) void whole(long steps)
{
    while (steps--)
        sink++;
}

static PROBED void apart(long steps)
{
    while (steps--)
        sink--;
}

void halved(long steps);

/* GCC inlines the test, and makes a function of the rest. */
void halved(long steps)
{
    if (__builtin_expect(steps == 0, 1))
        return;
    for (int i = 0; i < 4; i++) {
        printf("%ld %ld %d\n", steps, sink, i);
        work(steps + sink);
        printf("%ld %ld %d\n", sink, steps, i);
        fflush(stdout);
    }
}

int main(void)
{
    void (*volatile called)(long) = whole;

    called(1000);
    called = halved;
    called(1);
    halved(sink);
    halved(sink + 1);
    apart(30000000);
    FOR_CPU_TIME (0.05)
        whole(1000000);
    return 0;
}
