/*
 * A service that takes every privilege to profile: it deletes its own binary, and then works for
 * ever in three ops: in a function, in JIT code that a private perf map names, and in the kernel.
 */
#include "work.h"

#include <fcntl.h>
#include <opscope.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const char count_down[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";

typedef void compiled(long steps);

static compiled *compile(void)
{
    char path[64];
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int map = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (code == MAP_FAILED || map < 0)
        exit(1);
    memcpy(code, count_down, sizeof count_down);
    dprintf(map, "%lx %zx jitted\n", (unsigned long)code, sizeof count_down);
    close(map);
    return (compiled *)code;
}

FRAME static void native(void)
{
    OPSCOPE_NAMED("native");
    work(3000000);
}

FRAME static void jit(compiled *code)
{
    OPSCOPE_NAMED("jit");
    code(6000000);
}

FRAME static void kernel(int zero)
{
    static char buffer[1 << 20];

    OPSCOPE_NAMED("kernel");
    for (int i = 0; i < 50; i++)
        if (read(zero, buffer, sizeof buffer) < 0)
            exit(1);
}

int main(int argc, char **argv)
{
    compiled *code = compile();
    int zero = open("/dev/zero", O_RDONLY);

    if (unlink(argv[0]) != 0)
        return 1;
    for (int round = 0;; round = 1) {
        native();
        jit(code);
        kernel(zero);
        if (round == 0)
            ready();
    }
}
