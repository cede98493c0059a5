/* Spins in assembly that has pushed a 0 without telling its unwind data, as some libraries do. */
#include "work.h"

void f_pushes_zero(long turns);

__asm__(".pushsection .text\n .globl f_pushes_zero\n .type f_pushes_zero, @function\n"
        "f_pushes_zero:\n .cfi_startproc\n push $0\n 1: dec %rdi\n jnz 1b\n pop %rax\n ret\n"
        ".cfi_endproc\n .size f_pushes_zero, . - f_pushes_zero\n .popsection\n");

int main(void)
{
    while (cpu_seconds() < 0.1)
        f_pushes_zero(1000000);
    return 0;
}
