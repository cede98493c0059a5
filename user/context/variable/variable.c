#include "context/variable/variable.h"

#include "base/error.h"
#include "context/variable/bindings.h"
#include "context/variable/precheck.h"
#include "context/variable/value.h"
#include "process/mapper.h"
#include "process/untouched_pages.h"
#include "profile/facts.h"
#include "profile/ops.h"

#include <string.h>

/* The limit for each expression, in one profile. */
#define MAX_VARIABLE_VALUES 4096

struct variable_names {
    GHashTable *by_text; /* struct op_name */
    struct op_name unknown;
    struct op_name too_many;
    bool was_null; /* in a sample of this tally */
};

struct variables {
    const struct recording *in;
    plan_cache *known;
    planner *plans;
    bindings *bindings;
    untouched_pages *untouched;
    bool normalize;
    struct variable_names names[MAX_VARIABLES];
    GString *text; /* of the value at hand */
};

/* One value of a sample, as far as it has been read. */
struct reading {
    struct variable_value value;
    char bytes[MAX_VARIABLE_TEXT + 1];
    uint64_t binding; /* that it was read by */
    uint32_t sleeper; /* the thread, if it is one that BPF has never run on; else 0 */
};

/* Refuses an expression that fits none of the targets. */
static bool precheck(plan_cache *known, const struct recording_options *options, GError **error)
{
    return options->command
               ? precheck_command(known, options->command, error)
               : precheck_processes(known, options->pids, options->scope == SCOPE_FAMILY, error);
}

static void *create(struct recording *in, GError **error)
{
    const struct recording_options *options = &in->options;

    if (!options->op_from) {
        if (options->op_normalize && !options->op_call && !options->op_usdt)
            (void)fail_usage(
                error,
                "--op-normalize applies to --op-from, --op-call and --op-usdt; give one too");
        return NULL;
    }
    g_autoptr(plan_cache) checked = plan_cache_new(options->op_from, options->symbols, error);
    for (guint i = 0; checked && i < options->op_from->len; i++)
        plan_cache_pin(checked, i, pinned_build_of(&options->pinned, options->op_from->pdata[i]));
    if (!checked || (in->bpf && !precheck(checked, options, error)))
        return NULL;
    plan_cache *known = g_steal_pointer(&checked);
    planner *plans = planner_new(known, error);
    if (!plans)
        return NULL;
    struct variables *all = g_new(struct variables, 1);
    uint32_t count = (uint32_t)plan_cache_count(known);

    *all = (struct variables){in,
                              known,
                              plans,
                              bindings_new(in->bpf, known, plans),
                              untouched_pages_new(),
                              options->op_normalize,
                              .text = g_string_new(NULL)};
    programs_set_constant(in->bpf, "variable_count", &count, sizeof count);
    plan_cache_go_offline(known);
    for (size_t i = 0; i < plan_cache_count(known); i++) {
        char *key = plan_cache_expression(known, i)->key;
        all->names[i] =
            (struct variable_names){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                                    {key, OP_UNKNOWN},
                                    {key}};
    }
    return all;
}

static void destroy(void *state)
{
    struct variables *all = state;

    for (size_t i = 0; i < plan_cache_count(all->known); i++)
        g_hash_table_unref(all->names[i].by_text);
    bindings_free(all->bindings);
    untouched_pages_free(all->untouched);
    planner_free(all->plans);
    g_string_free(all->text, TRUE);
    g_free(all);
}

/* A replay's samples can wait. */
static void start(void *state, int64_t time)
{
    struct variables *all = state;

    if (all->in->bpf)
        planner_hurry(all->plans);
}

/* Binds a process ahead of its samples. */
static void take_change(void *state, process *target, const struct change *change)
{
    if (change->kind == CHANGE_MAP && change->entry.inode)
        bindings_prepare(((struct variables *)state)->bindings, target);
    else if (change->kind == CHANGE_FORK)
        bindings_fork(((struct variables *)state)->bindings, target);
}

/* The tracker leaves most processes unread until their first sample, which is too late for us. */
static bool attach(void *state, GError **error)
{
    struct variables *all = state;
    g_autoptr(files) cache = files_new();
    GHashTableIter each;
    process *target;

    g_hash_table_iter_init(&each, tracker_processes(all->in->processes));
    while (g_hash_table_iter_next(&each, NULL, (void **)&target)) {
        if (bindings_include(all->bindings, target))
            continue;
        g_autoptr(process) now = process_snapshot(target, cache);
        if (now)
            bindings_prepare(all->bindings, now);
    }
    return true;
}

/* A sleeper's memory is as it was when it stopped; any other thread's has moved on. */
static bool read_later(struct variables *all, const process *target, const struct reading *reading,
                       uint64_t address, char *bytes, size_t size, bool is_text)
{
    for (size_t done = 0, count; done < size; done += count) {
        count = MIN(size - done, MEMORY_PAGE - (address + done) % MEMORY_PAGE);
        if (!reading->sleeper)
            count =
                untouched_pages_read(all->untouched, target, address + done, bytes + done, count);
        else if (!procfs_read_memory(reading->sleeper, address + done, bytes + done, count))
            count = 0;
        if (count == 0 || (is_text && memchr(bytes + done, '\0', count)))
            return count != 0;
    }
    return true;
}

/* Finishes a read that BPF could not, starting at the address where it failed. */
static enum value_state finish_reading(struct variables *all, process *target,
                                       const struct variable_reads *reads, struct reading *reading)
{
    uint64_t address = reading->value.address;

    for (size_t hop = reading->value.hops; hop < reads->hops; hop++) {
        if (!read_later(all, target, reading, address, (char *)&address, sizeof address, false))
            return VALUE_UNREADABLE;
        if (!address)
            return VALUE_NONE;
        address += (uint64_t)reads->offset[hop];
    }
    reading->value.size = reads->size;
    return read_later(all, target, reading, address, reading->bytes, reads->size,
                      reads->flags & READS_TEXT)
               ? VALUE_READ
               : VALUE_UNREADABLE;
}

/* Leaves the value in `text`, empty for none; or says what is wrong. */
static const char *show(struct variables *all, const struct bound_variable *variable,
                        struct reading *reading, process *target)
{
    enum value_state state = reading->value.state;

    g_string_truncate(all->text, 0);
    if (variable && variable->state == BOUND_ABSENT)
        return NULL;
    if (variable && variable->state == BOUND_FAILED)
        return variable->problem;
    if (!variable || variable->state == BOUND_PENDING || reading->binding < variable->since)
        return "the variable had not been located yet in a new process";
    if (state == VALUE_UNREADABLE && target)
        state = finish_reading(all, target, &variable->reads, reading);
    if (state == VALUE_UNREADABLE)
        return "it led to an address that could not be read";
    return state == VALUE_READ ? value_show(all->plans, variable->plan, target, reading->bytes,
                                            reading->value.size, all->normalize, all->text)
                               : NULL;
}

static const struct op_name *intern(struct variables *all, size_t index, tally *sum)
{
    struct variable_names *names = &all->names[index];
    struct op_name *name = g_hash_table_lookup(names->by_text, all->text->str);

    if (name)
        return name;
    if (g_hash_table_size(names->by_text) == MAX_VARIABLE_VALUES) {
        tally_warn(sum,
                   "--op-from '%s' has more than %d values, and the rest are " OP_TOO_MANY "%s",
                   plan_cache_expression(all->known, index)->text, MAX_VARIABLE_VALUES,
                   all->normalize ? "" : "; --op-normalize groups statements");
        return &names->too_many;
    }
    name = g_new(struct op_name, 1);
    *name = (struct op_name){names->unknown.key, g_strdup(all->text->str)};
    g_hash_table_insert(names->by_text, name->text, name);
    return name;
}

/* Copies the value at word `at`, and returns the word after it. */
static size_t take_reading(struct reading *reading, const struct section *section, size_t at)
{
    const __u64 *words = (const __u64 *)(section + 1);
    size_t start = at + sizeof reading->value / 8;

    reading->value = (struct variable_value){.state = VALUE_NONE};
    if (start > section->words)
        return at;
    memcpy(&reading->value, words + at, sizeof reading->value);
    reading->value.size =
        MIN(MIN(reading->value.size, MAX_VARIABLE_TEXT), 8 * (uint32_t)(section->words - start));
    memcpy(reading->bytes, words + start, reading->value.size);
    return start + (reading->value.size + 7) / 8;
}

static int read_sleepers_word(void *tid, __u64 address, __u64 *word)
{
    return !procfs_read_memory(GPOINTER_TO_UINT(tid), address, word, sizeof *word);
}

static void start_sleepers_reading(struct reading *reading, const struct bound_variable *variable,
                                   const struct sample_record *head)
{
    bool is_thread_local = variable->reads.flags & READS_THREAD_LOCAL;
    __u64 base = 0;

    *reading = (struct reading){
        .value.state = VALUE_UNREADABLE, .binding = UINT64_MAX, .sleeper = head->tid};
    if (is_thread_local && tls_address(&variable->tls, head->thread_pointer, read_sleepers_word,
                                       GUINT_TO_POINTER(head->tid), &base))
        return;
    reading->value.address = base + variable->reads.start;
    if (is_thread_local && !base)
        reading->value.state = VALUE_NONE;
}

static void enrich(void *state, struct sample *sample)
{
    struct variables *all = state;
    const struct section *section = sample_section(sample, SECTION_VARIABLES, NULL);
    const struct variable_values *values = section ? (const void *)(section + 1) : NULL;
    process *target = sample->is_mapped ? sample->process : NULL;
    const struct sample_record *head = sample->head;
    bool is_sleeper = head->flags & SAMPLE_OF_SLEEPER;
    size_t at = sizeof *values / 8;

    /* A thread that has given up its memory has no variables left, and so none of their ops. */
    if (!sample_may_have_context(sample) ||
        (is_sleeper ? !sample->stack.count || procfs_live_thread(head->pid, head->tid) != head->tid
                    : !section || section->words < at))
        return;
    const struct bound_variable *bound =
        !is_sleeper
            ? bindings_for(all->bindings, &values->key, head->pid, target, head->stamp.code_pages)
        : target ? bindings_prepare(all->bindings, target)
                 : NULL;
    for (size_t i = 0; i < plan_cache_count(all->known); i++) {
        struct reading reading = {.binding = is_sleeper ? 0 : values->binding};

        if (!is_sleeper)
            at = take_reading(&reading, section, at);
        else if (bound)
            start_sleepers_reading(&reading, &bound[i], head);
        const char *problem = show(all, bound ? &bound[i] : NULL, &reading, target);
        if (problem) {
            tally_warn(sample->sum, "--op-from '%s' is unknown: %s",
                       plan_cache_expression(all->known, i)->text, problem);
            context_add(&sample->context, &all->names[i].unknown, 0);
        } else if (all->text->len) {
            context_add(&sample->context, intern(all, i, sample->sum), 0);
        } else {
            all->names[i].was_null |= bound && bound[i].state != BOUND_ABSENT;
        }
    }
}

/* Pages that a sample could not read must be read while their process lives. */
static int64_t poll_often(void *state)
{
    return POLL_INTERVAL;
}

static void cut(void *state, int64_t time, tally *next)
{
    struct variables *all = state;
    bool gives_ops = false;

    for (size_t i = 0; i < plan_cache_count(all->known); i++) {
        const expression *wanted = plan_cache_expression(all->known, i);

        if (!bindings_have_found(all->bindings, i))
            profile_warn(tally_profile(all->in->sum),
                         "--op-from '%s': no process had a variable %s; for near matches, "
                         "name the program itself as the command or with -p",
                         wanted->text, wanted->path.variable);
        else if (all->names[i].was_null && g_hash_table_size(all->names[i].by_text) == 0)
            profile_warn(tally_profile(all->in->sum),
                         "--op-from '%s' was null or empty in every sample that it was read in",
                         wanted->text);
        gives_ops |= !wanted->key;
        all->names[i].was_null = false;
        g_hash_table_remove_all(all->names[i].by_text);
    }
    if (gives_ops)
        tally_add_fact(all->in->sum, FACT_SOURCE, SOURCE_VARIABLE, 1);
}

const struct enricher variable_enricher = {{create, destroy, attach, .start = start,
                                            .change = take_change, .poll = poll_often, .cut = cut},
                                           enrich};
