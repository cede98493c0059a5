/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What crosses the boundary between BPF and user space. A source adds a NAME_records.h. */
#pragma once

#include "registers.h"

#include <linux/types.h>

#define MAX_FRAMES 1024       /* user frames in a stack */
#define MAX_KERNEL_FRAMES 127 /* the default of kernel.perf_event_max_stack */
#define MAX_SLOTS 4           /* copies of libopscope that are read in one process */
#define SLOT_LEVELS 33
#define MEMORY_PAGE 4096            /* the unit of copying: every page is a multiple of it */
#define MAX_STACK_COPY (512 * 1024) /* bytes of stack sent to user space with one sample */
#define MAX_PROCESSES 65536
#define MAX_CPUS 8192
#define SCRATCH_LEVELS 4                      /* samples that one CPU can be building at once */
#define MAX_LANES (SCRATCH_LEVELS * MAX_CPUS) /* a sample's is its CPU + its level * MAX_CPUS */
#define MAX_EVENTS 8                          /* perf events that are sampled besides the timers */
#define MAX_TIMERS 16 /* on one CPU; each has a period with another remainder by this */

/* ---- Settings, fixed before the programs load ---- */

enum unwind_mode {
    UNWIND_TABLES, /* in BPF where it has the unwind tables, otherwise in user space */
    UNWIND_COPY,   /* always in user space */
    UNWIND_FP,     /* in BPF, along frame pointers */
};

enum target_scope {
    SCOPE_PROCESSES, /* the given processes */
    SCOPE_FAMILY,    /* and all that they fork */
    SCOPE_CGROUP,    /* whatever runs in one cgroup or below it */
    SCOPE_MACHINE,
};

struct settings {
    __u32 unwind_mode;
    __u32 scope;
    __u32 pid_namespace; /* inode number of opscope's, or 0 for the initial one */
    __u32 ring_size;
    __u64 period;            /* mean ns between one CPU's samples */
    __u64 code_address_mask; /* see code_address() */
};
_Static_assert(sizeof(struct settings) == 32, "no padding");

#define CGROUP_PATH_SIZE 4096

/* For SCOPE_CGROUP. */
struct cgroup_path {
    __u64 anchor;                 /* the id of a cgroup that stays */
    char below[CGROUP_PATH_SIZE]; /* from there: "" or "/a/b" */
};
_Static_assert(sizeof(struct cgroup_path) == 8 + CGROUP_PATH_SIZE, "no padding");

/* ---- From user space: the timers that a CPU has now; see capture/cadence.h ---- */

struct timer_table {
    __u64 stride;
    __u64 mean_gap;           /* ns between ticks, of all the timers together */
    __u64 period[MAX_TIMERS]; /* 0 past the last timer */
    __u64 started_at[MAX_TIMERS];
};
_Static_assert(sizeof(struct timer_table) == 16 + 16 * MAX_TIMERS, "no padding");

/* These are for strays.h. */
#define TIMERS_PAUSED (~0ULL)
#define MAX_STRAYS 8192

struct stray_settings {
    __u64 jiffy; /* ns */
    __u64 mask_words;
};

/* ---- From user space: what it knows of a process ---- */

/* Changes when a process execs, and nearly always when it maps or unmaps code. */
struct code_stamp {
    __u32 exec_id;
    __u32 code_pages;
};

#define VIEW_DORMANT 1     /* not sampled before its next exec */
#define VIEW_SLOT_UNSURE 2 /* a slot is yet to be located: send the thread-local memory */

/* The value of the `targets` map. It holds for as long as the process's stamp equals this one. */
struct process_view {
    __u32 id; /* rises with every view that user space publishes; 0 for none */
    __u32 flags;
    struct code_stamp stamp;
    __u32 layout; /* key of the `layouts` map */
    __u32 slot_count;
    __s32 slot_offset[MAX_SLOTS]; /* from the thread pointer */
};
_Static_assert(sizeof(struct process_view) == 40, "no padding");

#define LAYOUT_RANGES 256

struct code_range {
    __u64 start;
    __u64 file_offset; /* of start */
    __u32 size;
    __u32 file; /* 0: code without a file, walked by frame pointers */
};

#define FILE_WITHOUT_ROWS 0xffffffff

/* The mappings that stacks have gone through, sorted. Never changed once published. */
struct code_layout {
    __u64 count;
    struct code_range range[LAYOUT_RANGES];
};
_Static_assert(sizeof(struct code_layout) == 8 + 24 * LAYOUT_RANGES, "no padding");

/* ---- From user space: unwind tables, loaded a page at a time as code gets sampled ---- */

enum rule_kind {
    RULE_ASK,     /* only user space can take this step */
    RULE_SP,      /* the frame address is the stack pointer plus cfa_offset */
    RULE_FP,      /* the frame address is the frame pointer plus cfa_offset */
    RULE_CHAIN,   /* no unwind data: try the chain of frame pointers */
    RULE_SIGNAL,  /* the interrupted registers are on the stack */
    RULE_ENTRY,   /* a thread's entry point */
    RULE_DECODED, /* as RULE_SP, but read from the instructions, for want of unwind data */
    RULE_NONE,    /* there is no way to the caller */
    RULE_MORE,    /* only in an unwind_part: the rows go on in the next */
    /* Where Go has switched to a thread's system stack; see go_step.h. */

    RULE_GO_SCHEDULER, /* for good, so that there is no caller */
    RULE_GOROUTINE, /* the frame address is the goroutine's saved stack pointer plus cfa_offset */
    RULE_CGO, /* the goroutine is at the stack pointer plus cfa_offset, and its depth beside that */
    /*
     * As RULE_SP, where Go has faked a call and pushed the link register of the interrupted code.
     */
    RULE_GO_INJECTED,
};

struct unwind_rule {
    __s32 cfa_offset;
    __s32 fp_offset; /* where the caller's frame pointer is, from the frame address; 0: unchanged */
    __u32 kind;
    __s32 link_offset; /* likewise for the link register, on a machine that has one */
};

/* See rule_pack(). */
typedef __u32 packed_rule;

#define CODE_PAGE 4096 /* bytes of code whose rows are paged in together */
#define PAGE_PARTS 8   /* the most that one page's rows take; most pages need one */
#define PART_ROWS 160  /* so that an entry of the map fills 1 KiB */
#define MAX_UNWIND_PARTS 32768
#define NO_ROW 0xffff

struct unwind_part_key {
    __u32 file;
    __u32 part; /* file offset / CODE_PAGE * PAGE_PARTS, plus its place in the page */
};

/* Each part answers for the whole page, so old and new parts of one page can be mixed. */
struct unwind_part {
    __u16 start[PART_ROWS]; /* rising from 0, then NO_ROW */
    packed_rule rule[PART_ROWS];
};
_Static_assert(sizeof(struct unwind_part) == 6 * PART_ROWS, "no padding");

/* ---- To user space, through the ring buffer. PIDs are those of opscope's namespace. ---- */

enum record_kind {
    RECORD_SAMPLE,
    RECORD_MEMORY, /* precedes the sample that it belongs to, on the same lane */
    RECORD_EXEC,
    RECORD_JOIN,        /* a process has come into the cgroup */
    RECORD_EXIT,        /* of a process's last thread */
    RECORD_LAST_SITE,   /* a thread_record of that thread, while it still has its memory */
    RECORD_LAST_MEMORY, /* follows it, with its time, and its tid as the lane */
    RECORD_EVENT,       /* a sample_record of a perf event; not a timer's tick */
    RECORD_PYTHON_CODE,
    RECORD_PROBE,  /* a probe_record */
    RECORD_CGROUP, /* see context/identity_records.h */
    /* The rest come only with wall time. */
    RECORD_WAIT_SITE, /* a sample_record of a thread that is about to wait; not a timer's tick */
    RECORD_SWITCH,
    RECORD_WAKE,
    RECORD_WAKER, /* a sample_record of a thread that wakes another, under its process's name */
};

struct record_header {
    __u32 kind;
    __u32 lane; /* records of one lane are written one after the other */
    __u64 time; /* CLOCK_MONOTONIC, ns */
};

struct process_record {
    struct record_header header;
    __u32 pid;
    __u32 tid;
    __u32 own_pid; /* as the process's own namespace numbers it */
    __u32 reserved;
};

struct memory_record {
    struct record_header header; /* with the time of its sample */
    __u64 address;
    __u8 bytes[MEMORY_PAGE];
};
_Static_assert(sizeof(struct memory_record) == 24 + MEMORY_PAGE, "no padding");

/* Why a stack ends where it does. */
enum stack_end {
    END_WHOLE,
    END_RESTART, /* user space unwinds from the registers, which are the thread's */
    END_RESUME,  /* user space goes on from the last frame: only pc, sp and fp are valid */
    END_TOO_DEEP,
    END_OVERLOAD,
    END_UNREADABLE,
    END_NO_UNWIND_DATA,
    END_BAD_UNWIND_DATA,
    END_NO_FRAME_POINTER,
    END_UNKNOWN_CODE,
    END_CODE_CHANGED,
    END_COPY_LIMIT,
    END_EXEC,
    END_EXITING,
    END_32_BIT,
    END_NOT_STARTED,
    END_NOT_SAMPLED,
    END_GO_SYSTEM_STACK,
    END_GO_SCHEDULER, /* whole, but of no goroutine */
    END_COUNT,
};

#define FRAME_RETURN 1  /* pc is a return address minus one */
#define FRAME_CHAINED 2 /* found through a frame pointer, with no unwind data to vouch for it */
#define FRAME_DECODED 4 /* found by a RULE_DECODED */

struct user_frame {
    __u64 pc;
    __u32 sp; /* the low bits, as in the slot */
    __u32 flags;
};

#define STACK_TOP_WORDS 8

/* Enough to find the caller of a leaf that turns out to have no frame. */
struct stack_top {
    __u64 pc; /* as in the register */
    __u64 fp;
    __u64 word[STACK_TOP_WORDS];
    LINK_MEMBER
};

struct probed_return {
    __u64 sp; /* on entry to the function */
    __u64 address;
};

/* All 0 for none. */
struct goroutine {
    __u64 address;
    __u64 low, top;   /* of its stack */
    __u64 sp, pc, fp; /* as it has saved them */
    LINK_MEMBER
};

#define SAMPLE_NO_MEMORY 1  /* a kernel thread or an I/O worker: it has no user stack or slot */
#define SAMPLE_COPY_CUT 2   /* the stack goes on past MAX_STACK_COPY */
#define SAMPLE_COPY_SHORT 4 /* the ring ran full during the copy */

#define SAMPLE_OF_SLEEPER 8 /* made by user space, from a thread_record */

/* A part of a sample. Each kind is read by the stage that owns it, and the others pass over it. */
enum section_kind {
    SECTION_USER_FRAMES,   /* user_frames, leaf first */
    SECTION_REGISTERS,     /* for END_RESTART and END_RESUME */
    SECTION_GOROUTINE,     /* the one that the thread runs, along with the registers */
    SECTION_KERNEL_FRAMES, /* addresses, leaf first */
    /*
     * A slot's word and valid levels, or nothing if it is unreadable. The argument is its offset.
     */
    SECTION_SLOT,
    SECTION_VARIABLES,      /* variable_values */
    SECTION_CGROUP,         /* a cgroup_member */
    SECTION_STACK_TOP,      /* a stack_top, if BPF has left the leaf by its frame pointer */
    SECTION_PROBED_RETURNS, /* probed_returns, along with the registers */
    SECTION_PYTHON,         /* see runtimes/python_records.h */
    SECTION_PUBLISHED,      /* label_blocks; the argument is the id of the publisher */
    SECTION_PROBED_OPS,     /* probed_ops */
};

struct section {
    __u16 kind;
    __u16 words; /* of 8 bytes, that follow */
    __s32 argument;
};
_Static_assert(sizeof(struct section) == 8, "no padding");

/* Followed by sections. */
struct sample_record {
    struct record_header header;
    __u32 pid;
    __u32 tid;
    struct code_stamp stamp;
    __u32 view; /* the id of the view that was used; 0 if none held */
    __u8 end;
    __u8 flags;
    __u16 event; /* of a RECORD_EVENT: its place in the list that was asked for */
    __u64 thread_pointer;
    __u64 thread; /* tells it from other living threads even when its tid changes or is gone */
    union {
        __u64 until_next; /* of a RECORD_SAMPLE: ns until its CPU is sampled again */
        __u64 signature;  /* of a RECORD_WAIT_SITE or RECORD_WAKER: how others refer to it */
        __u64 weight;     /* of a RECORD_EVENT: how many events it stands for */
    };
    char thread_name[16];
};
_Static_assert(sizeof(struct sample_record) == 80, "no padding");

enum thread_state {
    THREAD_RUNNING,
    THREAD_RUNNABLE,
    THREAD_SLEEPING,
    THREAD_IO_WAIT,
    THREAD_GONE,
};

/* User space remembers a signature for longer than BPF goes on using it, which is this many ns. */
#define SIGNATURE_LIFE 1000000000LL
#define ANNOUNCED_SITES 8192 /* that each CPU remembers */

/*
 * The numbers of timed executions differ at every wait. So that they do not make each site a new
 * one, the first few in its slots are replaced by these, and come with the switch instead.
 */
#define SWITCH_NUMBERS 6
#define NUMBER_STAND_IN(index) (0xffffff01U + 4 * (index))

/* The lane is the CPU. A thread is 0 if it is no target. */
struct switch_record {
    struct record_header header;
    __u64 out_thread;
    __u64 out_runtime; /* all the CPU time that the kernel has charged to it */
    __u64 out_queued;  /* and all that it has waited for a CPU; 0 if the kernel does not say */
    __u64 out_signature;
    __u64 out_state;
    __u64 in_thread;
    __u64 in_runtime;
    __u32 out_numbers[SWITCH_NUMBERS]; /* 0 ends them; with none, the record ends before them */
};
_Static_assert(sizeof(struct switch_record) == 96, "no padding");

#define WAKER_NOTES 16384 /* see collect/waker_notes.h */

struct preempt_layout {
    __s64 from_run_queue; /* bytes from a CPU's run queue to its preempt count */
    __u64 interrupt_mask;
};
_Static_assert(sizeof(struct preempt_layout) == 16, "no padding");

enum waker_kind {
    WAKER_UNSEEN,
    WAKER_TIMER,
    WAKER_INTERRUPT,
    WAKER_TARGET,
    WAKER_PROCESS,
    WAKER_KERNEL_THREAD,
};

struct waker {
    __u64 kind;
    union {
        struct {
            __u64 signature; /* of a target's RECORD_WAKER; 0 if none could be sent */
            __u64 thread;
        };
        char name[16]; /* of another process, or of a kernel thread */
    };
};

struct wake_record {
    struct record_header header;
    __u64 thread;
    __u64 is_new;
    __u64 signature; /* if it is new */
    struct waker waker;
};
_Static_assert(sizeof(struct wake_record) == 64, "no padding");

/* A target's thread as the task iterator finds it at the start, or as it exits. */
struct thread_record {
    struct sample_record sample; /* with nothing after it */
    __u64 state;
    __u64 cgroup; /* 0 unless samples have a SECTION_CGROUP */
    __u64 main_stack_top;
    __u64 pc; /* as in a user_frame */
    __u64 registers[MACHINE_REGISTERS];
    __u64 kernel_count;
    __u64 kernel[MAX_KERNEL_FRAMES];
};
_Static_assert(sizeof(struct thread_record) == 80 + 8 * (132 + MACHINE_REGISTERS), "no padding");

/*
 * The main stack ends at its top, and a thread's at its thread pointer. Huge if `sp` is on neither.
 */
static inline __u64 stack_size_above(__u64 sp, __u64 main_stack_top, __u64 thread_pointer)
{
    __u64 on_main = main_stack_top + 8 - sp;

    return thread_pointer - sp < on_main ? thread_pointer - sp : on_main;
}

/* The cookie that an event's program is attached with is the event's number, plus these. */
#define EVENT_IS_PACED 0x100   /* the kernel sets the period, and runs the program once in each */
#define EVENT_IS_SYSCALL 0x200 /* its kernel stack would be only that of the tracing */

struct event_counters {
    __u64 counted; /* the targets' events */
    __u64 lost;    /* the weight of the samples that could not be sent */
    /* See collect/events.h. */
    __u64 thread, jiffy, period, left, pick, busy_until;
};

/* One for each CPU. */
struct counters {
    __u64 taken;            /* samples of a target */
    __u64 lost;             /* of those, the ones that did not fit in the ring */
    __u64 unfollowed;       /* processes that did not fit in `targets` */
    __u64 ticks;            /* timer ticks that hit a target, */
    __u64 ticks_due;        /* and with them, those that were missed: the achieved rate */
    __u64 overruns;         /* of the missed ones, those that came due during a slow sample */
    __u64 lost_switches;    /* switch and wake records that did not fit in the ring */
    __u64 untimed;          /* ns that targets ran on a CPU whose timers were paused */
    __u64 untracked_strays; /* times that this could not be counted for a thread */
    __u64 runs_target;      /* whether the last switch was to a target */
    __u64 busy_until;       /* see collect/wall.h */
    __s64 trusting_turns;   /* see ring.h */
    __u64 woke_at;          /* likewise */
    struct event_counters events[MAX_EVENTS];
};
_Static_assert(sizeof(struct counters) == 104 + 64 * MAX_EVENTS, "no padding");
