#include "record/tracker.h"

#include "base/clock.h"
#include "base/error.h"
#include "process/copies.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

/* A process is sampled for a little longer than its last thread's exit is announced. */
#define EXIT_GRACE SECOND
/* The kernel does not report unmapping, so dead mappings pile up until a snapshot sheds them. */
#define CROWDED_MAPPINGS 4096

struct tracker {
    capture *source;
    enum target_scope scope;
    files *files;
    GHashTable *processes;
    int64_t lost_until; /* changes before this may be missing */
    unsigned prunings;
};

tracker *tracker_new(capture *source, enum target_scope scope)
{
    tracker *all = g_new(tracker, 1);

    *all = (tracker){source, scope, files_new(),
                     g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)process_free)};
    return all;
}

void tracker_free(tracker *all)
{
    if (!all)
        return;
    g_hash_table_unref(all->processes);
    files_free(all->files);
    g_free(all);
}

process *tracker_find(const tracker *all, uint32_t pid)
{
    return g_hash_table_lookup(all->processes, GUINT_TO_POINTER(pid));
}

GHashTable *tracker_processes(const tracker *all)
{
    return all->processes;
}

static process *keep(tracker *all, process *target)
{
    g_hash_table_replace(all->processes, GUINT_TO_POINTER(target->pid), target);
    return target;
}

static process *find_or_add(tracker *all, uint32_t pid)
{
    process *target = tracker_find(all, pid);

    if (!target) {
        target = keep(all, process_new(pid));
        target->needs_snapshot = true;
    }
    return target;
}

static void undo_later_change(void *context, const struct change *change)
{
    process *target = context;

    if (change->pid == target->pid && change->kind == CHANGE_MAP)
        process_unmap(target, change->entry.start, change->entry.end);
    else if (change->pid == target->pid)
        process_exec(target);
}

/* /proc shows the present; what has changed since the stream's moment must not be taken from it. */
static bool snapshot(tracker *all, process *target)
{
    bool is_alive = process_snapshot(target, all->files);

    cpus_peek_changes(capture_cpus(all->source), undo_later_change, target);
    return is_alive;
}

struct question {
    uint32_t pid;
    uint64_t address;
    bool is_outdated;
};

static void check_later_change(void *context, const struct change *change)
{
    struct question *question = context;
    const struct map_entry *entry = &change->entry;

    question->is_outdated |= change->pid == question->pid &&
                             (change->kind != CHANGE_MAP ||
                              question->address - entry->start < entry->end - entry->start);
}

static bool is_outdated(void *context, uint32_t pid, uint64_t address)
{
    struct question question = {pid, address, false};

    cpus_peek_changes(capture_cpus(((tracker *)context)->source), check_later_change, &question);
    return question.is_outdated;
}

static void bring_up_to_date(tracker *all, process *target, bool code_changed)
{
    if (target->needs_snapshot)
        snapshot(all, target);
    copies_update(target, all->files, code_changed, is_outdated, all);
}

bool tracker_attach(tracker *all, uint32_t pid, bool dormant, GError **error)
{
    struct process_view view = {.flags = dormant ? VIEW_DORMANT : 0};
    process *target = keep(all, process_new(pid));

    if (!capture_add_target(all->source, pid, &view))
        return fail(error, "cannot follow process %u: there are too many", pid);
    if (!dormant && !snapshot(all, target))
        return fail(error,
                    "cannot read the memory map of process %u; it has exited, is a kernel thread, "
                    "or needs CAP_SYS_PTRACE",
                    pid);
    bring_up_to_date(all, target, false);
    return true;
}

void tracker_attach_descendants(tracker *all, const GArray *pids)
{
    const struct process_view blank = {0};

    /* BPF follows forks from the moment a process is added; the second pass finds those before. */
    for (bool again = true, is_second = false; again; is_second = true) {
        g_autoptr(GArray) found = procfs_descendants(pids);
        for (guint i = 0; i < found->len; i++)
            if (capture_add_target(all->source, g_array_index(found, uint32_t, i), &blank))
                find_or_add(all, g_array_index(found, uint32_t, i));
        again = !is_second && found->len;
    }
}

static void apply_fork(tracker *all, const struct change *change)
{
    process *parent = all->scope == SCOPE_PROCESSES ? NULL : tracker_find(all, change->parent);
    const process *earlier = tracker_find(all, change->pid);

    if (parent && !parent->exited_at) {
        /* The child may be gone before we could ask it. */
        bring_up_to_date(all, parent, false);
        keep(all, process_fork(parent, change->pid));
    } else if (earlier && earlier->exited_at) {
        g_hash_table_remove(all->processes, GUINT_TO_POINTER(change->pid));
    }
}

static void apply_loss(tracker *all, const struct change *change)
{
    GHashTableIter each;
    process *target;

    all->lost_until = MAX(all->lost_until, change->until);
    g_hash_table_iter_init(&each, all->processes);
    while (g_hash_table_iter_next(&each, NULL, (void **)&target))
        target->needs_snapshot = true;
}

bool tracker_apply(tracker *all, const struct change *change)
{
    process *target = tracker_find(all, change->pid);

    switch (change->kind) {
    case CHANGE_FORK:
        apply_fork(all, change);
        break;
    case CHANGE_LOST:
        apply_loss(all, change);
        break;
    case CHANGE_EXEC:
        if (target || all->scope == SCOPE_MACHINE) {
            target = find_or_add(all, change->pid);
            process_exec(target);
            target->needs_snapshot = change->time < all->lost_until;
        }
        break;
    case CHANGE_MAP:
        if (!target)
            break;
        target->tid = change->tid;
        process_map(target, all->files, &change->entry, change->time);
        /* BPF must stop using what no longer holds, and need not wait for a sample to hear of it.
         */
        if (target->view_is_stale && target->view.id)
            capture_set_view(all->source, target->pid, &(struct process_view){0});
        target->view.id = target->view_is_stale ? 0 : target->view.id;
        return true;
    }
    return false;
}

void tracker_note_exec(tracker *all, const struct process_record *record)
{
    process *target = tracker_find(all, record->pid);

    if (target)
        process_origin(target);
}

void tracker_note_exit(tracker *all, const struct process_record *record)
{
    process *target = tracker_find(all, record->pid);

    if (target)
        target->exited_at = (int64_t)record->header.time;
}

process *tracker_process_for(tracker *all, const struct sample_record *sample, bool *is_known)
{
    process *target = find_or_add(all, sample->pid);
    bool code_changed = memcmp(&sample->stamp, &target->view.stamp, sizeof sample->stamp) != 0;

    *is_known = true;
    if (sample->frame_count == 0)
        return target;
    target->tid = sample->tid;
    if (target->needs_snapshot && (int64_t)sample->header.time <= all->lost_until) {
        *is_known = !code_changed;
        return target;
    }
    /* What we know of a process that has gone is the best that there will be. */
    if (target->needs_snapshot && target->mappings->len && !code_changed &&
        !procfs_live_thread(target->pid, target->tid))
        target->needs_snapshot = false;
    bring_up_to_date(all, target, code_changed);
    copies_expire(target, (int64_t)sample->header.time);
    *is_known = target->mappings->len > 0;
    return target;
}

void tracker_prune(tracker *all, int64_t now)
{
    bool is_thorough = ++all->prunings % 16 == 0;
    GHashTableIter each;
    process *target;

    g_hash_table_iter_init(&each, all->processes);
    while (g_hash_table_iter_next(&each, NULL, (void **)&target)) {
        if (target->exited_at && now - target->exited_at > EXIT_GRACE) {
            g_hash_table_iter_remove(&each);
        } else if (is_thorough && !target->exited_at) {
            /* An exit goes unannounced if the ring was full, or the process was never sampled. */
            if (kill((pid_t)target->pid, 0) != 0 && errno == ESRCH)
                target->exited_at = now;
            else if (target->mappings->len > CROWDED_MAPPINGS)
                target->needs_snapshot = true;
        }
    }
    files_prune(all->files);
}
