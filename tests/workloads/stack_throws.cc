// Throws through frames that have destructors, so that each exception lands five times.
#include "work.h"

struct guard {
    ~guard()
    {
        __asm__ __volatile__("");
    }
};

template <int level> FRAME void f_level()
{
    guard held;
    f_level<level + 1>();
}

template <> FRAME void f_level<4>()
{
    throw 1;
}

int main()
{
    while (cpu_seconds() < 0.5) {
        for (int i = 0; i < 100; i++) {
            try {
                f_level<0>();
            } catch (int) {
                continue;
            }
        }
    }
}
