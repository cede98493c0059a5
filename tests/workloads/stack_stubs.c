/* stack_stubs CASE: stacks that go through code with neither a frame nor unwind data. */
#include "opscope.h"
#include "work.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

extern char __executable_start[];
void f_start_fiber(void (*function)(void), void *stack_top);
void f_interrupts(void);
void f_misdescribed(void (*function)(void));
void f_start_at_zero(void (*function)(void));

/* clang-format off */
__asm__(
    ".pushsection .text\n"
    /* As in Boost.Context, the function is given a return address that no call precedes. */
    ".type f_start_fiber, @function\n f_start_fiber:\n"
    "mov %rsi, %rsp\n lea f_end_fiber(%rip), %rax\n push %rax\n jmp *%rdi\n"
    ".size f_start_fiber, . - f_start_fiber\n"
    ".type f_end_fiber, @function\n f_end_fiber:\n xor %edi, %edi\n call _exit@plt\n hlt\n"
    ".size f_end_fiber, . - f_end_fiber\n"

    /* getppid, by a system call that leaves cx alone and is the last instruction of its function. */
    ".type f_interrupts, @function\n f_interrupts:\n"
    ".cfi_startproc\n mov $64, %eax\n mov $1, %ecx\n int $0x80\n .cfi_endproc\n"
    ".size f_interrupts, . - f_interrupts\n"
    ".type f_follows, @function\n f_follows:\n .cfi_startproc\n ret\n .cfi_endproc\n"
    ".size f_follows, . - f_follows\n"

    /* As in LuaJIT, one row describes some other frame. It puts the return address at a 0. */
    ".type f_misdescribed, @function\n f_misdescribed:\n .cfi_startproc\n .cfi_def_cfa_offset 16\n"
    "push $0\n push $0\n push $0\n call *%rdi\n add $24, %rsp\n ret\n .cfi_endproc\n"
    ".size f_misdescribed, . - f_misdescribed\n"
    ".type f_start_at_zero, @function\n f_start_at_zero:\n push %rax\n push $0\n jmp *%rdi\n"
    ".size f_start_at_zero, . - f_start_at_zero\n"
    ".popsection\n");
/* clang-format on */

FRAME static void f_leaf(void)
{
    work(1000000);
}

FRAME static void f_inner(void)
{
    f_leaf();
}

FRAME static void f_outer(void)
{
    f_inner();
}

FRAME static void f_loop(void)
{
    FOR_CPU_TIME (0.2)
        f_outer();
}

FRAME static void f_loop_and_exit(void)
{
    f_loop();
    _exit(0);
}

/* Other code uses PLTs too, so the op is open only for these calls, once they are bound. */
FRAME static void f_repeat(void (*call)(void))
{
    opscope_id op = opscope_register("repeat");

    call();
    FOR_CPU_TIME (0.2) {
        OPSCOPE(op);
        for (int i = 0; i < 10000; i++)
            call();
    }
}

FRAME static void f_calls_library(void)
{
    static volatile char text[] = "";

    if (strlen((const char *)text))
        abort();
}

/* As a tracer would, for this process only. */
static void probe_return(const char *program, void (*function)(void))
{
    struct perf_event_attr event = {.size = sizeof event,
                                    .config = 1,
                                    .config1 = (uintptr_t)program,
                                    .config2 = (uintptr_t)function - (uintptr_t)__executable_start};
    FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");

    if (!type || fscanf(type, "%u", &event.type) != 1 ||
        syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0)
        abort();
    fclose(type);
}

int main(int argc, char **argv)
{
    static char stack[65536] __attribute__((aligned(16)));

    if (strcmp(argv[1], "fiber") == 0) {
        f_start_fiber(f_loop, stack + sizeof stack - 64);
    } else if (strcmp(argv[1], "zero") == 0) {
        f_start_at_zero(f_loop_and_exit);
    } else if (strcmp(argv[1], "misdescribed") == 0) {
        f_misdescribed(f_loop);
    } else if (strcmp(argv[1], "probe") == 0) {
        probe_return(argv[0], f_outer);
        probe_return(argv[0], f_inner);
        f_loop();
    } else {
        f_repeat(strcmp(argv[1], "library") == 0 ? f_calls_library : f_interrupts);
    }
    return 0;
}
