#include "analysis/waits.h"

#include "profile/ops.h"

#include <string.h>

/* The blocking call is looked for in this many user frames, inlined functions included. */
#define NEAREST_USER_FRAMES 10

static const char *const state_names[THREAD_STATES] = {STATE_RUNNING, STATE_RUNNABLE,
                                                       STATE_SLEEPING, STATE_IO_WAIT};

/* A system call has the same name as its wrapper. The other names say what a futex is used for. */
static const struct {
    const char *name;
    const char *calls;
} reasons[WAIT_REASONS] = {
    [WAIT_OTHER] = {"other", ""},
    [WAIT_GIL] = {"gil", ""},
    [WAIT_LOCK] = {"lock",
                   "flock lockf lll_lock_wait lll_lock_wait_private pthread_mutex_lock "
                   "pthread_mutex_lock_full pthread_mutex_timedlock pthread_mutex_clocklock "
                   "pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_timedrdlock "
                   "pthread_rwlock_timedwrlock mtx_lock fcntl_setlk runtime.lock2"},
    [WAIT_CONDITION] = {"condition",
                        "pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait "
                        "pthread_barrier_wait cnd_wait cnd_timedwait sem_wait sem_timedwait "
                        "sem_clockwait new_sem_wait_slow semop semtimedop"},
    [WAIT_JOIN] = {"join", "pthread_join pthread_clockjoin_ex pthread_timedjoin_np thrd_join"},
    [WAIT_FUTEX] = {"futex", "futex futex_waitv futex_wait"},
    [WAIT_READ] = {"read", "read readv pread preadv preadv2 recv recvfrom recvmsg recvmmsg msgrcv "
                           "mq_timedreceive getdents"},
    [WAIT_WRITE] = {"write", "write writev pwrite pwritev pwritev2 send sendto sendmsg sendmmsg "
                             "sendfile msgsnd mq_timedsend"},
    [WAIT_SYNC] = {"sync", "fsync fdatasync sync syncfs msync sync_file_range"},
    [WAIT_POLL] = {"poll", "poll ppoll select pselect pselect6 epoll_wait epoll_pwait epoll_pwait2 "
                           "io_uring_enter io_getevents io_pgetevents"},
    [WAIT_ACCEPT] = {"accept", "accept accept4"},
    [WAIT_CONNECT] = {"connect", "connect"},
    [WAIT_OPEN] = {"open", "open openat openat2"},
    [WAIT_SLEEP] = {"sleep", "nanosleep clock_nanosleep usleep sleep do_nanosleep"},
    [WAIT_CHILD] = {"child", "wait4 waitid waitpid vfork"},
    [WAIT_SIGNAL] = {"signal",
                     "pause sigsuspend sigtimedwait sigwait rt_sigsuspend rt_sigtimedwait "
                     "do_signal_stop ptrace_stop"},
    [WAIT_PAGE_FAULT] = {"page_fault", "exc_page_fault"},
};

const char *thread_state_name(enum thread_state state)
{
    return state_names[state];
}

const char *wait_reason_name(enum wait_reason reason)
{
    return reasons[reason].name;
}

/* "__GI___libc_pread64" and "__x64_sys_pread64" are "pread". */
static char *plain_name(const char *name)
{
    static const char *const prefixes[] = {"_",          "GI_",     "libc_",   "x64_sys_",
                                           "arm64_sys_", "do_sys_", "se_sys_", "ksys_"};

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes);) {
        bool has_it = g_str_has_prefix(name, prefixes[i]);
        name += has_it ? strlen(prefixes[i]) : 0;
        i = has_it ? 0 : i + 1;
    }
    char *plain = g_strndup(name, strcspn(name, g_str_has_prefix(name, "runtime.") ? "@" : "@."));
    if (g_str_has_suffix(plain, "64"))
        plain[strlen(plain) - 2] = '\0';
    return plain;
}

/* Rust writes a method as "<TYPE>::name" or "<&TYPE as TRAIT>::name". */
static const char *from_its_type(const char *name)
{
    name += strspn(name, "<&");
    return g_str_has_prefix(name, "mut ") ? name + strlen("mut ") : name;
}

uint8_t *wait_reasons_by_function(const functions *code)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    uint8_t *reason_of = g_new(uint8_t, functions_count(code));

    for (int reason = 0; reason < WAIT_REASONS; reason++) {
        g_autofree char **calls = g_strsplit(reasons[reason].calls, " ", -1);
        for (char **call = calls; *call; call++)
            g_hash_table_insert(known, *call, GINT_TO_POINTER(reason));
    }
    for (uint32_t i = 0; i < functions_count(code); i++) {
        const char *name = functions_get(code, i)->name;
        g_autofree char *plain = plain_name(name);

        reason_of[i] = (uint8_t)GPOINTER_TO_INT(g_hash_table_lookup(known, plain));
        if (g_str_has_prefix(from_its_type(name), "std::sys::") && strstr(name, "_contended"))
            reason_of[i] = WAIT_LOCK; /* Rust's Mutex and RwLock */
        if (functions_get(code, i)->is_python)
            reason_of[i] = strcmp(name, FRAME_GIL) == 0 ? WAIT_GIL : WAIT_OTHER;
    }
    return reason_of;
}

enum wait_reason wait_reason_of(const functions *code, const uint8_t *reason_of,
                                const struct frame *frames, size_t count)
{
    size_t user_frames = 0;
    enum wait_reason found = WAIT_OTHER;

    /* The GIL is made of a lock and a condition, which are nearer to the kernel. */
    for (size_t i = 0; i < count; i++)
        if (reason_of[frames[i].function] == WAIT_GIL)
            return WAIT_GIL;
    for (size_t i = 0; i < count && user_frames < NEAREST_USER_FRAMES; i++) {
        enum wait_reason reason = reason_of[frames[i].function];

        user_frames += !functions_get(code, frames[i].function)->is_kernel;
        if (reason == WAIT_FUTEX)
            found = reason;
        else if (reason != WAIT_OTHER && (found != WAIT_FUTEX || reason < WAIT_FUTEX))
            return reason;
    }
    return found;
}

/* Whether it is in a standard library through which programs make their system calls. */
static bool is_plumbing(const char *name)
{
    static const char *const prefixes[] = {
        /* Go */
        "runtime.", "runtime/", "internal/", "syscall.", "os.", "os/", "net.", "io.", "bufio.",
        "golang.org/x/sys/",
        /* C++ and Rust */
        "std::", "__gthread_", "__gnu_cxx::", "core::ops::", "core::ptr::", "core::result::"};

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(from_its_type(name), prefixes[i]))
            return true;
    return strcmp(name, "syscall") == 0;
}

size_t wait_caller_of(const functions *code, const uint8_t *reason_of, const struct frame *frames,
                      size_t count)
{
    size_t first = 0;

    while (first < count && functions_get(code, frames[first].function)->is_kernel)
        first++;
    size_t caller = first;
    for (size_t i = first; i < MIN(count, first + NEAREST_USER_FRAMES); i++)
        if (reason_of[frames[i].function] != WAIT_OTHER)
            caller = i + 1;
    for (size_t i = caller; i < count; i++)
        if (!is_plumbing(functions_get(code, frames[i].function)->name))
            return i;
    return caller < count ? caller : count - (count > 0);
}

static enum wait_reason classify_stack(functions *code, const uint8_t *reason_of, uint32_t stack)
{
    size_t count;
    const struct frame *frames = functions_frames(code, stack, &count);

    return wait_reason_of(code, reason_of, frames, count);
}

static enum thread_state state_of(const profile *p, uint32_t labels, string_id key)
{
    const struct profile_label *label = profile_find_label(p, labels, key);
    int state = 0;

    while (state < THREAD_STATES &&
           (!label || strcmp(profile_string(p, label->text), state_names[state]) != 0))
        state++;
    return state;
}

static int compare_waits(const void *left, const void *right, void *ops)
{
    const struct op_waits *a = left;
    const struct op_waits *b = right;

    if (a->wall != b->wall)
        return a->wall < b->wall ? 1 : -1;
    return strcmp(op_tree_name(ops, a->name), op_tree_name(ops, b->name));
}

GArray *waits_by_op(const profile *p, const struct measure *wall, functions *code,
                    const op_tree *ops)
{
    GArray *list = g_array_new(FALSE, TRUE, sizeof(struct op_waits));
    string_id key = profile_find_string(p, LABEL_STATE);

    if (wall->index < 0 || !key)
        return list;
    g_autofree uint8_t *reason_of = wait_reasons_by_function(code);
    g_autofree uint32_t *row_of = g_new0(uint32_t, op_tree_name_count(ops)); /* plus 1 */
    for (guint i = 0; i < p->samples->len; i++) {
        const struct profile_sample *sample = profile_sample(p, i);
        uint32_t name = op_tree_node(ops, op_tree_node_of(ops, sample->labels))->name;
        enum thread_state state = state_of(p, sample->labels, key);
        int64_t value = measure_of(wall, p, i);

        if (state == THREAD_STATES || value <= 0)
            continue;
        if (!row_of[name])
            row_of[name] = g_array_set_size(list, list->len + 1)->len;
        struct op_waits *waits = &g_array_index(list, struct op_waits, row_of[name] - 1);
        waits->name = name;
        waits->wall += value;
        waits->state[state] += value;
        if (state == THREAD_SLEEPING || state == THREAD_IO_WAIT)
            waits->reason[classify_stack(code, reason_of, sample->stack)] += value;
    }
    g_array_sort_with_data(list, compare_waits, (void *)ops);
    return list;
}
