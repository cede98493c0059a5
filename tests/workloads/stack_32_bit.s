# A 32-bit program that spins in f_spin, under a chain of frame pointers, and exits.
    .globl _start
_start:
    xor %ebp, %ebp
    call f_spin
    mov $1, %eax
    xor %ebx, %ebx
    int $0x80
f_spin:
    push %ebp
    mov %esp, %ebp
    mov $100000000, %ecx
1:  imul %edx, %edx
    dec %ecx
    jnz 1b
    pop %ebp
    ret
