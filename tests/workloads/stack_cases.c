/*
 * stack_cases SECONDS CASE...: spends that long in each case, inside an op of the case's name. The
 * functions that tests look for start with "f_". The case "wait" prints "ready" and reads a line,
 * "ballast" puts 400 KB of stack under the rest, and "depth=N" recurses N deep.
 */
#include "opscope.h"
#include "stack_assembly.h"
#include "work.h"

#include <alloca.h>
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define AUTODISARM (1U << 31)
#define SIDE_STACK (256 * 1024)
#define KEEP(pointer) __asm__ __volatile__("" : : "r"(pointer) : "memory")
#define OWN(name)                                                                                  \
    FRAME void name(void);                                                                         \
    void name(void)

/* Like the OWN ones, these are not static, so that -rdynamic can export their names. */
void f_inner_handler(int number, siginfo_t *info, void *context);
void f_outer_handler(int number, siginfo_t *info, void *context);
void *f_thread_start(void *call);
int f_compare(const void *a, const void *b);
void *f_own_return_address(void);
void *f_decoy(void);
void f_large_frame(int more, size_t touched);
void f_recurse(long more);

static double seconds;
static opscope_id op;
static jmp_buf way_out;
static char *side_stack;
static long depth;

/* The op is open only here, so that each of its samples has the whole stack of the case. */
#define BUSY(statement)                                                                            \
    FOR_CPU_TIME (seconds) {                                                                       \
        OPSCOPE(op);                                                                               \
        statement;                                                                                 \
    }
#define TIMES(count, statement)                                                                    \
    for (int i = 0; i < (count); i++)                                                              \
    statement

OWN(f_spin){BUSY(work(300000))} OWN(f_plain)
{
    f_spin();
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};

    sigaction(number, &action, NULL);
}

FRAME void f_inner_handler(int number, siginfo_t *info, void *context)
{
    f_spin();
}

FRAME void f_outer_handler(int number, siginfo_t *info, void *context)
{
    raise(SIGUSR1);
    SKIP_FAULT(((ucontext_t *)context)->uc_mcontext);
}

static void set_up_signals(int handler_flags, unsigned stack_flags)
{
    sigaltstack(&(stack_t){side_stack, (int)stack_flags, SIDE_STACK}, NULL);
    handle(SIGILL, f_outer_handler, handler_flags);
    handle(SIGUSR1, f_inner_handler, handler_flags);
}

OWN(f_signal)
{
    set_up_signals(0, 0);
    f_faults_at_once();
}
OWN(f_altstack)
{
    set_up_signals(SA_ONSTACK, 0);
    f_faults_at_once();
}
OWN(f_autodisarm)
{
    set_up_signals(SA_ONSTACK, AUTODISARM);
    f_faults_at_once();
}
OWN(f_signal_r10)
{
    set_up_signals(SA_ONSTACK, 0);
    f_traps_with_frame_in_r10();
}

FRAME void *f_thread_start(void *call)
{
    ((void (*)(void))call)();
    return NULL;
}

static void in_thread(void (*call)(void))
{
    pthread_t thread;

    pthread_create(&thread, NULL, f_thread_start, (void *)call);
    pthread_join(thread, NULL);
}

OWN(f_thread)
{
    in_thread(f_spin);
}
OWN(f_thread_altstack)
{
    in_thread(f_altstack);
}

OWN(f_context)
{
#ifdef __GLIBC__
    ucontext_t here, there;

    getcontext(&there);
    there.uc_stack = (stack_t){side_stack, 0, SIDE_STACK};
    there.uc_link = &here;
    makecontext(&there, f_plain, 0);
    swapcontext(&here, &there);
#endif
}

__attribute__((noreturn)) OWN(f_never_returns)
{
    f_spin();
    longjmp(way_out, 1);
}

OWN(f_ends_in_call)
{
    f_never_returns(); /* the last call */
}

OWN(f_noreturn)
{
    if (!setjmp(way_out))
        f_ends_in_call();
}

OWN(f_vdso){BUSY(TIMES(5000, seconds_on(CLOCK_MONOTONIC)))}

/* Build with -fno-builtin. With LD_BIND_NOT set, each call goes through the lazy resolver. */
OWN(f_plt){BUSY(TIMES(20000, KEEP(ffs(i))))}

FRAME int f_compare(const void *a, const void *b)
{
    work(20);
    return *(const int *)a - *(const int *)b;
}

OWN(f_libc)
{
    int numbers[200];
    char text[64];

    BUSY({
        TIMES(200, numbers[i] = snprintf(text, sizeof text, "%g", i / 7.0) * i % 97);
        qsort(numbers, 200, sizeof *numbers, f_compare);
    })
}

OWN(f_realign)
{
    _Alignas(64) char aligned[64];

    KEEP(aligned);
    KEEP(alloca(depth + 100));
    f_spin();
    KEEP(aligned);
}

OWN(f_rbx)
{
    f_frame_in_rbx(f_spin);
}
OWN(f_expression)
{
    f_frame_by_expression(f_spin);
}
OWN(f_rax){BUSY(f_frame_in_rax(300000))}

OWN(f_vfork){BUSY(TIMES(5,
                        {
                            pid_t child = vfork(); /* NOLINT(bugprone-unsafe-functions) */
                            if (child == 0)
                                _exit(0);
                            waitpid(child, NULL, 0);
                        }))}

OWN(f_bare){BUSY(f_bare_leaf(300000))} OWN(f_bare_frame)
{
    f_bare_with_frame(f_spin);
}
OWN(f_bare_compiled)
{
    f_bare_as_compiled(f_spin);
}

FRAME void *f_own_return_address(void)
{
    return __builtin_return_address(0);
}

/* A return address that follows an indirect call, and so passes for that of any function. */
FRAME void *f_decoy(void)
{
    void *(*volatile call)(void) = f_own_return_address;

    return call();
}

OWN(f_clobber)
{
    void *frame[8] = {&frame[2], f_decoy()};

    BUSY(f_clobbers(150000, frame); f_clobbers_unsaved(150000, frame))
}

FRAME void f_large_frame(int more, size_t touched)
{
    char bytes[100000];

    memset(bytes, 1, touched);
    KEEP(bytes);
    if (more)
        f_large_frame(more - 1, touched);
    else
        f_spin();
    KEEP(bytes);
}

/* In threads of their own, where no earlier case has touched the stack. */
OWN(f_large)
{
    f_large_frame(3, 100000);
}
OWN(f_sparse)
{
    f_large_frame(14, 100);
}
OWN(f_huge)
{
    f_large_frame(14, 100000);
}
OWN(f_thread_sparse)
{
    in_thread(f_sparse);
}

FRAME void f_recurse(long more)
{
    if (more > 1)
        f_recurse(more - 1);
    else
        f_spin();
    KEEP(more);
}

OWN(f_depth)
{
    f_recurse(depth);
}

OWN(f_syscall)
{
    int fd = open("/dev/zero", O_RDONLY);

    BUSY(TIMES(20, KEEP(read(fd, side_stack, SIDE_STACK))))
}

OWN(f_fault){BUSY({
    for (int at = 0; at < SIDE_STACK; at += 4096)
        ((volatile char *)side_stack)[at] = 1;
    madvise(side_stack, SIDE_STACK, MADV_DONTNEED);
})}

/* A datagram to oneself is received in a software interrupt, on the CPU's interrupt stack. */
OWN(f_interrupt)
{
    struct sockaddr_in self = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof self;
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    if (bind(fd, (void *)&self, size) != 0 || getsockname(fd, (void *)&self, &size) != 0)
        abort();
    BUSY(TIMES(100, sendto(fd, "", 1, 0, (void *)&self, size)))
}

OWN(f_idle)
{
}
OWN(f_clone){BUSY(TIMES(10, in_thread(f_idle)))}

OWN(f_wait)
{
    ready();
    getchar();
}

#define CASE(name) {#name, f_##name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(plain),
    CASE(signal),
    CASE(altstack),
    CASE(autodisarm),
    CASE(signal_r10),
    CASE(thread),
    CASE(thread_altstack),
    CASE(context),
    CASE(noreturn),
    CASE(vdso),
    CASE(plt),
    CASE(libc),
    CASE(realign),
    CASE(rbx),
    CASE(expression),
    CASE(rax),
    CASE(vfork),
    CASE(bare),
    CASE(bare_frame),
    CASE(bare_compiled),
    CASE(clobber),
    CASE(large),
    CASE(thread_sparse),
    CASE(huge),
    CASE(depth),
    CASE(syscall),
    CASE(fault),
    CASE(interrupt),
    CASE(clone),
    CASE(wait),
};

int main(int argc, char **argv)
{
    seconds = number_argument(argc, argv, 1, 0.1);
    side_stack = mmap(NULL, SIDE_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (char **name = argv + 2; name < argv + argc; name++) {
        size_t size = strcspn(*name, "=");

        op = opscope_register(*name);
        depth = (*name)[size] ? strtol(*name + size + 1, NULL, 10) : 0;
        if (strcmp(*name, "ballast") == 0)
            KEEP(memset(alloca(400000), 1, 400000));
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
            if (strncmp(*name, cases[i].name, size) == 0 && !cases[i].name[size])
                cases[i].run();
    }
    return 0;
}
