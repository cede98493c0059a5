/*
 * stack_rows SECONDS: runs through two million rows of unwind data, all in one function or, with
 * -DMANY, in 20,000.
 */
#include "work.h"

void f_rows(void);

#define PUSH_AND_POP "push %rax\n .cfi_adjust_cfa_offset 8\n pop %rax\n .cfi_adjust_cfa_offset -8\n"

/* Each function but the last runs on into the next. */
__asm__(".pushsection .text\n .globl f_rows\n .type f_rows, @function\n f_rows:\n"
#ifdef MANY
        ".rept 20000\n .cfi_startproc\n .rept 50\n" PUSH_AND_POP ".endr\n .cfi_endproc\n .endr\n"
        ".cfi_startproc\n"
#else
        ".cfi_startproc\n .rept 1000000\n" PUSH_AND_POP ".endr\n"
#endif
        "ret\n .cfi_endproc\n .size f_rows, . - f_rows\n .popsection\n");

int main(int argc, char **argv)
{
    while (cpu_seconds() < number_argument(argc, argv, 1, 1))
        f_rows();
    return 0;
}
