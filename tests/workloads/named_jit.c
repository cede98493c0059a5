/*
 * named_jit [own]: runs a loop that it has put at 0x10000000, with no file. It is ready, and waits
 * for a line. With "own" it writes its perf map itself.
 */
#include "work.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void write_map(void)
{
    char path[64];

    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map)
        abort();
    fputs("10000000 10 generated\n", map);
    fclose(map);
}

int main(int argc, char **argv)
{
    /* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
    static const char loop[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
    void *code = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

    memcpy(code, loop, sizeof loop);
    if (argc > 1)
        write_map();
    ready();
    getchar();
    FOR_CPU_TIME (0.08)
        ((void (*)(long))code)(1000000);
    return 0;
}
