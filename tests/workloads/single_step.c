/*
 * Stops after every instruction of a run of enters, leaves, switches and restores, and prints each
 * new path that a reader would see. Each stop also does what a signal handler may: it enters an op,
 * and it runs under other ops as a preempting scheduler would.
 */
#include <opscope.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define TRAP_FLAG(operation)                                                                       \
    __asm__ __volatile__("lea -128(%%rsp), %%rsp; pushfq;" operation                               \
                         ", (%%rsp); popfq; lea 128(%%rsp), %%rsp"                                 \
                         :                                                                         \
                         :                                                                         \
                         : "memory", "cc")

static char seen[4096] = ",";
static char last[64];
static int handler_was_misread;
static opscope_context elsewhere;

/* The ids here are letters. */
static void read_path(char *to)
{
    const volatile opscope_context *open = &opscope_slot_v1.open;
    uint64_t word = open->word;

    for (uint64_t depth = 0; depth <= (word & 0xff); depth++) {
        char id = (char)((depth < (word & 0xff) ? open->level[depth] : word) >> 8);
        if (id)
            *to++ = id;
    }
    *to = '\0';
}

static void on_trap(int signal)
{
    char path[64], inside[64];
    opscope_context own;

    read_path(path);
    {
        OPSCOPE('H');
        read_path(inside);
    }
    handler_was_misread |=
        strncmp(inside, path, strlen(path)) != 0 || strcmp(inside + strlen(path), "H") != 0;
    opscope_save(&own);
    opscope_restore(&elsewhere);
    read_path(inside);
    handler_was_misread |= strcmp(inside, "xyzw") != 0;
    opscope_restore(&own);
    if (strcmp(path, last) != 0)
        strcat(strcat(seen, strcpy(last, path)), ",");
}

int main(void)
{
    opscope_context saved, empty = {0};

    signal(SIGTRAP, on_trap);
    /* Leaves stale entries in the levels, which must never show. */
    opscope_token stale = opscope_enter('x');
    opscope_enter('y');
    opscope_enter('z');
    opscope_enter('w');
    opscope_save(&elsewhere);
    opscope_leave(stale);

    TRAP_FLAG("orq $0x100");
    opscope_token a = opscope_enter('a');
    opscope_token b = opscope_enter('b');
    opscope_switch('c');
    opscope_enter('d');
    opscope_save(&saved);
    opscope_leave(b);
    opscope_enter('e');
    opscope_enter('f');
    opscope_restore(&saved);
    opscope_leave(a);
    opscope_switch('g');
    opscope_enter('h');
    opscope_restore(&empty);
    TRAP_FLAG("andq $~0x100");

    puts(seen);
    return handler_was_misread;
}
