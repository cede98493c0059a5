/*
 * stack_hostile SECONDS: spins under functions whose unwind data is absurd.
 * stack_hostile SECONDS FILE SIZE OFFSET: maps FILE's first page as code, sets the file's size, and
 * spins under the function at OFFSET.
 */
#include "work.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define ABSURD(name, directives)                                                                   \
    void name(void (*call)(void));                                                                 \
    __asm__(".pushsection .text\n .globl " #name "\n .type " #name ", @function\n" #name ":\n"     \
            ".cfi_startproc\n push %rax\n .cfi_def_cfa_offset 16\n" directives "\n call *%rdi\n"   \
            "pop %rax\n ret\n .cfi_endproc\n .size " #name ", . - " #name "\n .popsection")

ABSURD(f_register, ".cfi_escape 0x07, 0xff, 0xff, 0xff, 0xff, 0x03");
ABSURD(f_remembers, ".rept 100000\n .cfi_escape 0x0a\n .endr");
ABSURD(f_loops, ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");
ABSURD(f_stays, ".cfi_def_cfa_offset 0");
ABSURD(f_far, ".cfi_def_cfa_offset 0x7ffffff0");

static double seconds;

static FRAME void f_spin(void)
{
    work_for(seconds);
}

static FRAME void f_resizes(const char *path, off_t size, size_t code_offset)
{
    int fd = open(path, O_RDWR);
    char *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

    if (code == MAP_FAILED || usleep(50000) != 0 || ftruncate(fd, size) != 0)
        abort();
    ((void (*)(void (*)(void)))(code + code_offset))(f_spin);
}

int main(int argc, char **argv)
{
    void (*const functions[])(void (*)(void)) = {f_register, f_remembers, f_loops, f_stays, f_far};

    seconds = number_argument(argc, argv, 1, 0.05);
    if (argc > 4)
        f_resizes(argv[2], strtol(argv[3], NULL, 10), strtoul(argv[4], NULL, 10));
    else
        for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
            functions[i](f_spin);
    return 0;
}
