/* An op's wall time by the state of its threads, and its blocked time by what they waited in. */
#pragma once

#include "analysis/op_tree.h"

enum thread_state {
    THREAD_RUNNING,
    THREAD_RUNNABLE,
    THREAD_SLEEPING,
    THREAD_IO_WAIT,
    THREAD_STATES,
};

enum wait_reason {
    WAIT_OTHER,
    WAIT_GIL,
    WAIT_LOCK,
    WAIT_CONDITION,
    WAIT_JOIN,
    WAIT_FUTEX,
    WAIT_READ,
    WAIT_WRITE,
    WAIT_SYNC,
    WAIT_POLL,
    WAIT_ACCEPT,
    WAIT_CONNECT,
    WAIT_OPEN,
    WAIT_SLEEP,
    WAIT_CHILD,
    WAIT_SIGNAL,
    WAIT_PAGE_FAULT,
    WAIT_REASONS,
};

/* These figures cover the time in which an op was the innermost. */
struct op_waits {
    uint32_t name;
    int64_t wall;
    int64_t state[THREAD_STATES];
    int64_t reason[WAIT_REASONS]; /* these add up to sleeping and I/O wait */
};

/* An array of struct op_waits, greatest first; empty unless the profile has wall time by state. */
GArray *waits_by_op(const profile *p, const struct measure *wall, functions *code,
                    const op_tree *ops);

/* Returns an enum wait_reason for each function, to pass as `reason_of`. Free with g_free(). */
uint8_t *wait_reasons_by_function(const functions *code);
enum wait_reason wait_reason_of(const functions *code, const uint8_t *reason_of,
                                const struct frame *frames, size_t count);
/*
 * Returns the index of the frame that made the blocking call: the innermost one outside the kernel,
 * the functions that wait, and the standard libraries of Go, C++ and Rust.
 */
size_t wait_caller_of(const functions *code, const uint8_t *reason_of, const struct frame *frames,
                      size_t count);

const char *thread_state_name(enum thread_state state);
const char *wait_reason_name(enum wait_reason reason);
