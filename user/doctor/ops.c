#include "doctor/ops.h"

#include "base/fd.h"
#include "doctor/labels.h"
#include "doctor/recipes.h"
#include "lib/abi.h"
#include "lib/ticks.h"
#include "lib/timing_abi.h"
#include "process/libopscope.h"
#include "process/mapper.h"
#include "runtimes/census.h"

#define SHOWN_OPS 5
#define EXAMINED_DESCENDANTS 64

static uint32_t count_names(registry *names, enum abi_table table)
{
    uint32_t count = 0;

    while (count < ABI_MAX_NAMES && registry_find(names, table << 16 | (count + 1)))
        count++;
    return count;
}

static void list_ops(struct findings *found, const struct library_copy *copy)
{
    uint32_t ops = count_names(copy->names, ABI_OPS);
    uint32_t labels = count_names(copy->names, ABI_LABELS);
    g_autoptr(GString) names = g_string_new(NULL);

    for (uint32_t id = 1; id <= MIN(ops, SHOWN_OPS); id++)
        g_string_append_printf(names, "%s%s", id == 1 ? ": " : ", ",
                               registry_find(copy->names, id)->text);
    if (ops > SHOWN_OPS)
        g_string_append(names, ", ...");
    if (labels)
        g_string_append_printf(names, "; and %u label value%s", labels, labels == 1 ? "" : "s");
    if (ops || labels)
        findings_add(found, VERDICT_OK, "ops", "%s has %u op%s%s", copy->path, ops,
                     ops == 1 ? "" : "s", names->str);
    else
        findings_add(found, VERDICT_WARNING, "ops",
                     "%s has libopscope, but has registered no op yet", copy->path);
}

static void examine_copy(struct findings *found, const struct library_copy *copy)
{
    if (copy->state == COPY_UNREAD)
        findings_add(found, VERDICT_UNSEEN, "ops",
                     "%s has libopscope, but its ops could not be read%s", copy->path,
                     geteuid() ? "; " ASK_ROOT : "; that takes CAP_SYS_PTRACE");
    else if (copy->state == COPY_TOO_NEW)
        findings_add(found, VERDICT_WARNING, "ops",
                     "%s has version %u of libopscope's ABI, and this opscope reads only "
                     "version %d; upgrade opscope",
                     copy->path, copy->version, ABI_VERSION);
    else if (copy->state == COPY_READY && !copy->names)
        findings_add(found, VERDICT_WARNING, "ops",
                     "%s was refused shared memory, so its ops have no names; raise its "
                     "`ulimit -v` and restart it",
                     copy->path);
    else
        list_ops(found, copy);
}

static void examine_timing(struct findings *found, const struct library_copy *copy)
{
    uint32_t offset = copy->names ? registry_timing(copy->names) : 0;
    struct abi_timing timing;

    if (!offset || !fd_read_at(registry_fd(copy->names), &timing, sizeof timing, offset))
        return;
    if (timing.version != ABI_TIMING_VERSION)
        findings_add(found, VERDICT_WARNING, "timed ops",
                     "%s stores them in a newer format; upgrade opscope", copy->path);
    else if (timing.untimed)
        findings_add(found, VERDICT_WARNING, "timed ops",
                     "%s has run out of room for histograms; time fewer ops, or on fewer threads",
                     copy->path);
    else if (timing.untracked)
        findings_add(found, VERDICT_WARNING, "timed ops",
                     "%s has had too many executions open at once; look for an opscope_begin() "
                     "that is never ended",
                     copy->path);
    else
        findings_add(
            found, VERDICT_OK, "timed ops",
            "%s times them by %s; record with --wall, and 'opscope slow' explains the slow ones",
            copy->path,
            timing.clock == TICKS_COUNTER ? "the CPU's counter"
                                          : "the clock, which is slower, because the kernel's "
                                            "clock source is not the CPU's counter");
}

static bool is_never_outdated(void *context, uint32_t pid, uint64_t address)
{
    return false;
}

/* A pre-forking server, such as gunicorn, may load the application only in its workers. */
static bool examine_descendants(struct findings *found, uint32_t pid, files *cache)
{
    g_autoptr(GArray) roots = g_array_new(FALSE, FALSE, sizeof pid);
    g_autoptr(GArray) pids = procfs_descendants(g_array_append_val(roots, pid));

    for (guint i = 0; i < MIN(pids->len, EXAMINED_DESCENDANTS); i++) {
        uint32_t id = g_array_index(pids, uint32_t, i);
        g_autoptr(process) descendant = process_snapshot_of(id, cache);

        if (descendant && descendant->copies->len) {
            findings_add(found, VERDICT_OK, "ops",
                         "none of its own, but a recording follows its descendants, and %u has "
                         "libopscope; 'opscope doctor -p %u' lists its ops",
                         id, id);
            return true;
        }
    }
    return false;
}

void findings_examine_ops(struct findings *found, process *target, files *cache)
{
    const GArray *copies = target->copies;

    libopscope_update(target, cache, false, is_never_outdated, NULL);
    for (guint i = 0; i < copies->len; i++) {
        examine_copy(found, &g_array_index(copies, struct library_copy, i));
        examine_timing(found, &g_array_index(copies, struct library_copy, i));
    }
    bool has_labels = findings_examine_labels(found, target);
    bool has_recipe = findings_examine_recipes(found, target);
    if (copies->len == 0 && !has_labels && !has_recipe &&
        !examine_descendants(found, target->pid, cache))
        findings_add(
            found, VERDICT_WARNING, "ops", "none, so it gives a plain profile; to add them, %s",
            runtime_ops_hint(runtime_of_process(target), program_runs_scripts(target->executable)));
}
