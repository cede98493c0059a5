#include "runtimes/python/python.h"

#include "base/proc.h"
#include "profile/facts.h"
#include "profile/ops.h"
#include "runtimes/python/interpreter.h"
#include "runtimes/python/live.h"

#include <string.h>

#define START_CODE_FIELD 26 /* of /proc/PID/stat; the other two of a python_key follow */
/* An interpreter starts soon after it is mapped. Later, only a sample leads to another look. */
#define STARTING_TIME (2 * SECOND)
#define RETRY_INTERVAL (100 * MILLISECOND)
/* A process's first samples may come before it could be read, which is not worth a warning. */
#define TOLERATED_SAMPLES 20
#define TOLERATED_SHARE 0.01

/* What is known of one process. */
struct python_note {
    guint mappings; /* that it had when they were searched */
    bool has_python;
    struct python_build build;
    uint64_t bias;
    bool is_located;
    struct python_key key;
    struct python_interpreter interpreter;
    int64_t retry_at;
};

struct starting {
    uint32_t pid;
    int64_t since;
};

struct pythons {
    const struct recording *in;
    python_builds *builds;
    python_codes *codes;
    GArray *starting;
    interner *published;      /* the keys that BPF has been given */
    int64_t samples, unknown; /* in this tally: of any Python, and with frames that are unknown */
};

static void *copy_note(const void *note)
{
    return g_memdup2(note, sizeof(struct python_note));
}

static const struct note_type note_type = {copy_note, g_free};

static void *create(struct recording *in, GError **error)
{
    struct pythons all = {in, python_builds_new(), python_codes_new(),
                          g_array_new(FALSE, FALSE, sizeof(struct starting)), interner_new()};

    return g_memdup2(&all, sizeof all);
}

static void destroy(void *state)
{
    struct pythons *all = state;

    g_free(all->builds);
    python_codes_free(all->codes);
    g_array_unref(all->starting);
    interner_free(all->published);
    g_free(all);
}

static struct python_note *note_of(process *target)
{
    struct python_note *note = process_note(target, &note_type);

    return note ? note : process_add_note(target, &note_type, g_new0(struct python_note, 1));
}

static void search(struct pythons *all, process *target, struct python_note *note)
{
    const struct mapping *code = python_find(all->builds, target, &note->build);

    note->mappings = target->mappings->len;
    note->has_python = code && mapping_bias(code, &note->bias);
}

/* NULL if the process has no Python. One that maps code all the time is seldom searched. */
static struct python_note *find_python(struct pythons *all, process *target)
{
    struct python_note *note = note_of(target);

    if (!note->has_python && target->mappings->len > note->mappings + note->mappings / 64)
        search(all, target, note);
    return note->has_python ? note : NULL;
}

/* Tells BPF where the threads' states are. That then holds for the process's forks too. */
static bool locate(struct pythons *all, const process *target, struct python_note *note)
{
    uint32_t tid = procfs_live_thread(target->pid, target->tid);
    struct python_interpreter found;
    uint64_t fields[3];

    if (!tid || !python_locate(tid, &note->build, note->bias, &found) ||
        !proc_read_stat(tid, START_CODE_FIELD, fields, G_N_ELEMENTS(fields)))
        return false;
    note->is_located = true;
    note->interpreter = found;
    note->key = (struct python_key){fields[0], fields[1], fields[2]};
    interner_add(all->published, &note->key, sizeof note->key);
    programs_update(all->in->bpf, "pythons", &note->key, &found, MAP_ANY);
    programs_update(all->in->bpf, ".data.has_pythons", &(uint32_t){0}, &(uint32_t){1}, MAP_ANY);
    return true;
}

static void prepare(void *state)
{
    struct pythons *all = state;
    GHashTableIter each;
    process *target;

    g_hash_table_iter_init(&each, tracker_processes(all->in->processes));
    while (g_hash_table_iter_next(&each, NULL, (void **)&target)) {
        struct python_note *note = all->in->options.await_exec ? NULL : find_python(all, target);

        if (note && note->build.is_known && !note->is_located && !locate(all, target, note))
            g_array_append_vals(all->starting, &(struct starting){target->pid, kernel_now()}, 1);
    }
}

static void take_change(void *state, process *target, const struct change *change)
{
    struct pythons *all = state;
    const struct mapping *mapping =
        change->kind == CHANGE_MAP ? process_find(target, change->entry.start) : NULL;
    struct python_note *note =
        mapping && python_may_be_in(target, mapping) ? note_of(target) : NULL;

    if (!note || note->has_python)
        return;
    search(all, target, note);
    if (note->has_python && note->build.is_known)
        g_array_append_vals(all->starting, &(struct starting){target->pid, change->time}, 1);
}

static int64_t await_starts(void *state)
{
    struct pythons *all = state;
    int64_t longest = INT64_MAX;

    for (guint i = all->starting->len; i-- > 0;) {
        const struct starting *one = &g_array_index(all->starting, struct starting, i);
        process *target = tracker_find(all->in->processes, one->pid);
        struct python_note *note = target && !target->exited_at ? find_python(all, target) : NULL;
        int64_t age = MAX(kernel_now() - one->since, 0);

        if (!note || !note->build.is_known || note->is_located || locate(all, target, note) ||
            age > STARTING_TIME)
            g_array_remove_index_fast(all->starting, i);
        else
            longest = MIN(longest, MILLISECOND + age / 8);
    }
    return longest;
}

static bool take_record(void *state, const struct record_header *record, size_t size)
{
    struct pythons *all = state;
    const struct python_code_record *code = (const void *)record;

    if (record->kind != RECORD_PYTHON_CODE || !python_code_is_whole(code, size))
        return false;
    process *target = code->unread ? tracker_find(all->in->processes, code->pid) : NULL;
    struct python_note *note = target ? find_python(all, target) : NULL;
    if (!code->unread)
        python_codes_add(all->codes, code);
    else if (note && note->build.is_known)
        python_read_unread(&note->build.structures.walked, all->codes, code);
    return true;
}

static void enrich(void *state, struct sample *sample)
{
    struct pythons *all = state;
    struct python_note *note = sample->stack.count ? find_python(all, sample->process) : NULL;
    const struct sample_record *head = sample->head;
    __u64 words[MAX_PYTHON_WORDS];

    if (!note || head->header.kind == RECORD_WAKER)
        return;
    if (!note->build.is_known) {
        g_autofree char *name = python_build_name(&note->build);

        tally_warn(sample->sum, "stacks have only the native frames of %s: %s", name,
                   python_build_advice(&note->build));
        return;
    }
    bool may_retry = (int64_t)head->header.time >= note->retry_at;
    bool is_retried = may_retry && !note->is_located;
    if (is_retried)
        locate(all, sample->process, note);

    const struct section *section = sample_section(sample, SECTION_PYTHON, NULL);
    struct python_stack frames = {.flags = PYTHON_IS_CUT};
    if (section)
        frames =
            (struct python_stack){(const __u64 *)(section + 1), section->words, section->argument};
    else if (note->is_located && (head->flags & SAMPLE_OF_SLEEPER))
        frames = python_read_thread(&note->interpreter, all->codes, head, words);
    bool is_whole =
        python_weave(sample, &note->build, all->codes, frames, all->in->options.eval_frames);

    /*
     * A fork, or an interpreter that is started anew, takes a pthread key again, perhaps another.
     */
    if (may_retry && !is_retried && !is_whole && !frames.count) {
        locate(all, sample->process, note);
        is_retried = true;
    }
    if (is_retried)
        note->retry_at = (int64_t)head->header.time + RETRY_INTERVAL;
    all->samples += head->header.kind == RECORD_SAMPLE;
    all->unknown += head->header.kind == RECORD_SAMPLE && !is_whole;
}

static void upkeep(void *state)
{
    struct pythons *all = state;
    GHashTableIter each;
    process *target;

    python_codes_prune(all->codes, all->in->source->state.time);
    if (interner_count(all->published) == 0)
        return;
    g_autoptr(interner) before = all->published;
    all->published = interner_new();
    g_hash_table_iter_init(&each, tracker_processes(all->in->processes));
    while (g_hash_table_iter_next(&each, NULL, (void **)&target)) {
        const struct python_note *note = process_note(target, &note_type);

        if (note && note->is_located)
            interner_add(all->published, &note->key, sizeof note->key);
    }
    for (uint32_t i = 0, unused; i < interner_count(before); i++)
        if (!interner_find(all->published, interner_get(before, i, NULL), sizeof(struct python_key),
                           &unused))
            programs_delete(all->in->bpf, "pythons", interner_get(before, i, NULL));
}

static void cut(void *state, int64_t time, tally *next)
{
    struct pythons *all = state;

    if (all->unknown > TOLERATED_SAMPLES &&
        (double)all->unknown > TOLERATED_SHARE * (double)all->samples)
        profile_warn(tally_profile(all->in->sum),
                     "%.0f%% of Python's samples have " FRAME_UNKNOWN_PYTHON
                     ": they came before the interpreter could be read, in an exit or under "
                     "overload, are over %d frames deep, or ran in a greenlet, which hides "
                     "the frames that started it",
                     100 * (double)all->unknown / (double)all->samples, MAX_PYTHON_WORDS);
    all->samples = all->unknown = 0;
}

const struct enricher python_enricher = {{create, destroy, .prepare = prepare,
                                          .change = take_change, .record = take_record,
                                          .poll = await_starts, .upkeep = upkeep, .cut = cut},
                                         enrich};
