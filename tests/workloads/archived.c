/*
 * archived FILE CODE START...: maps just the page with offset CODE of each library that is at a
 * START in a file, and runs the function there in the last. With -DLIBRARY this is that library.
 */
#include "work.h"

#ifdef LIBRARY

FRAME static void f_leaf(long steps)
{
    work(steps);
}

FRAME void f_caller(long steps)
{
    f_leaf(steps);
}

#else

#include <fcntl.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
    long code = strtol(argv[2], NULL, 0), within = code % 4096;
    char *page = NULL;

    for (int i = 3; i < argc; i++)
        page = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(argv[1], O_RDONLY),
                    strtol(argv[i], NULL, 0) + code - within);
    if (!page)
        return 2;
    FOR_CPU_TIME (0.2)
        ((void (*)(long))(page + within))(1000000);
    return 0;
}

#endif
