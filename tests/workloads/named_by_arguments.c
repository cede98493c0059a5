/* Spends 200 ms of CPU time in an op named after each argument. */
#include <opscope.h>
#include <time.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        OPSCOPE(opscope_register(argv[i]));
        for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
            continue;
    }
    return 0;
}
