// Throws through open ops.
#include "work.h"

#include <opscope.h>

extern "C" FRAME void in_a()
{
    work(20000);
}

extern "C" FRAME void in_a_b()
{
    work(20000);
}

static FRAME void throws()
{
    OPSCOPE_NAMED("b");
    in_a_b();
    OPSCOPE_NAMED("c");
    throw 1;
}

int main()
{
    OPSCOPE_NAMED("a");
    while (cpu_seconds() < 0.3) {
        try {
            throws();
        } catch (int) {
            in_a();
        }
    }
}
