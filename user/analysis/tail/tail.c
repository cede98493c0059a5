#include "analysis/tail/tail.h"

#include "analysis/percentiles.h"
#include "base/error.h"
#include "base/sum.h"
#include "base/text.h"
#include "profile/facts.h"
#include "profile/runtime.h"
#include "profile/slowness.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* By default, slow means this many times the median, kept between these two percentiles. */
#define TIMES_THE_MEDIAN 4
#define LOWEST_PERCENTILE 95
#define HIGHEST_PERCENTILE 99

/* Taking a sample holds a thread up for some µs, which is enough to carry it over a near limit. */
#define LEAST_DISTANCE 50000
#define MOST_NAMES_SHOWN 12

/* A sample, and one of the executions that it lay in. */
struct encounter {
    uint32_t sample;
    struct enclosing execution; /* without its op */
};

/* A GArray of struct encounter for the name of each op. */
static GHashTable *encounters_by_op(const profile *p)
{
    GHashTable *by_op =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);

    for (guint sample = 0; sample < p->samples->len; sample++) {
        g_autoptr(GArray) all = profile_executions(p, profile_sample(p, sample)->labels);

        for (guint i = 0; i < all->len; i++) {
            struct encounter one = {sample, g_array_index(all, struct enclosing, i)};
            GArray *list = g_hash_table_lookup(by_op, one.execution.op);

            if (!list) {
                list = g_array_new(FALSE, FALSE, sizeof one);
                g_hash_table_insert(by_op, g_strdup(one.execution.op), list);
            }
            one.execution.op = NULL;
            g_array_append_val(list, one);
        }
    }
    return by_op;
}

static int64_t choose_limit(const latency *l, const char *slower_than)
{
    struct slowness asked;

    if (slower_than && slowness_parse(slower_than, &asked))
        return slowness_limit(asked, l);
    int64_t median = MIN(latency_percentile(l, P50), INT64_MAX / TIMES_THE_MEDIAN);
    int64_t lowest = slowness_limit((struct slowness){.percent = LOWEST_PERCENTILE}, l);
    int64_t highest = slowness_limit((struct slowness){.percent = HIGHEST_PERCENTILE}, l);
    int64_t limit = duration_class(median * TIMES_THE_MEDIAN);

    return CLAMP(limit, lowest, highest);
}

/* The samples of an unlogged execution count as typical, so the execution must count so too. */
static void divide(struct tail *tail, const GArray *logged)
{
    int64_t count = 0, sum = 0;

    for (guint i = 0; logged && i < logged->len; i++) {
        const struct logged_class *class = &g_array_index(logged, struct logged_class, i);

        if (class->limit > tail->limit) {
            add_saturating(&count, class->count);
            add_saturating(&sum, class->sum);
        }
    }
    int64_t rest = MAX(tail->latency->of[EXECUTION_ENDED].count - count, 0);
    tail->slow = (struct execution_group){count, (double)sum / (double)MAX(count, 1)};
    tail->typical = (struct execution_group){rest, (double)MAX(tail->latency->sum - sum, 0) /
                                                       (double)MAX(rest, 1)};
}

static void add_once(struct execution_group *group, interner *starts, int64_t start,
                     int64_t duration)
{
    if (interner_add(starts, &start, sizeof start) < group->count)
        return;
    group->count++;
    group->mean += ((double)duration - group->mean) / (double)group->count;
}

/*
 * Looks in both places. Samples have executions that a merge has pushed out of the list of the
 * slowest, and that list has executions without samples.
 */
static struct execution_group find_tagged(const latency *l, const GArray *encounters, uint64_t tag)
{
    const struct executions *ended = &l->of[EXECUTION_ENDED];
    g_autoptr(interner) starts = interner_new();
    struct execution_group group = {0};

    for (const struct execution *one = ended->longest; one < ended->longest + ended->kept; one++)
        if (one->tag == tag)
            add_once(&group, starts, one->start, one->duration);
    for (guint i = 0; encounters && i < encounters->len; i++) {
        const struct enclosing *one = &g_array_index(encounters, struct encounter, i).execution;

        if (one->tag == tag)
            add_once(&group, starts, one->start, one->duration);
    }
    return group;
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;

    return (a->longest > b->longest) - (a->longest < b->longest);
}

static GArray *choose_members(const struct tail *tail, const GArray *encounters, uint64_t tag)
{
    GArray *members = g_array_new(FALSE, FALSE, sizeof(struct member));

    for (guint i = 0; encounters && i < encounters->len; i++) {
        const struct encounter *at = &g_array_index(encounters, struct encounter, i);
        const struct enclosing *one = &at->execution;
        bool is_beyond = enclosing_is_beyond(one, tail->limit);
        int64_t longest = one->kind == ENCLOSING_UNLOGGED ? tail->limit : one->duration;

        if (one->kind == ENCLOSING_OPEN)
            continue;
        if (tag ? one->tag == tag : is_beyond)
            g_array_append_vals(members, &(struct member){at->sample, true, longest}, 1);
        if (!is_beyond)
            g_array_append_vals(members, &(struct member){at->sample, false, longest}, 1);
    }
    g_array_sort(members, compare_members);
    return members;
}

double tail_least_cause(const struct tail *tail)
{
    return fabs(tail_gap(tail)) / 100;
}

#define WARN(tail, ...) g_ptr_array_add((tail)->warnings, g_strdup_printf(__VA_ARGS__))

static void warn_of_groups(struct tail *tail, const GArray *logged, bool is_of_tag)
{
    const latency *l = tail->latency;
    int64_t missed = latency_unlogged_beyond(l, logged, tail->limit);
    g_autofree char *missed_text = text_count(missed);

    if (is_of_tag)
        return;
    if (missed > tail->slow.count / 100)
        WARN(
            tail,
            "%s more executions were as slow but were not logged, as the op is too busy, and count "
            "as typical; raise --slower-than",
            missed_text);
    if (!tail->causes)
        return;
    if (tail->slow.count < LEAST_BEYOND)
        WARN(tail, "there are too few slow executions to be representative; record for longer, or "
                   "lower --slower-than");
    if ((double)tail->limit - tail->typical.mean < LEAST_DISTANCE)
        WARN(tail, "taking a sample delays a thread by a few µs, which is enough to make one of "
                   "these executions slow, so their CPU time reads too high; raise --slower-than");
}

/* The time of samples whose executions have ended, but were still open when they were written. */
static double time_cut_off(const struct sampled *in, const latency *l, const GArray *encounters)
{
    double time = 0;

    for (guint i = 0; encounters && i < encounters->len; i++) {
        const struct encounter *at = &g_array_index(encounters, struct encounter, i);

        if (at->execution.kind == ENCLOSING_OPEN)
            time += (double)measure_of(&in->time, in->profile, at->sample);
    }
    for (int state = EXECUTION_OPEN; state < EXECUTION_STATES; state++) {
        const struct executions *unended = &l->of[state];

        /* Those that are not kept are no older than the last that is. */
        for (unsigned i = 0; i < unended->kept; i++)
            time -= (double)unended->longest[i].duration *
                    (double)(i + 1 < unended->kept ? 1 : unended->count - i);
    }
    return time;
}

static bool is_mostly(const profile *p, const char *runtime)
{
    const struct runtime *which = profile_runtime(p, NULL);

    return which && strcmp(which->name, runtime) == 0;
}

static void warn_of_rest(struct tail *tail, const struct sampled *in, const GArray *encounters)
{
    double rest = excess_ns(&tail->unexplained);

    if (fabs(rest) < 10 * tail_least_cause(tail))
        return;
    if (rest > 0 &&
        time_cut_off(in, tail->latency, encounters) / (double)tail->slow.count > rest / 2)
        WARN(tail,
             "the unexplained time was most likely spent before the file in which an execution "
             "ended, or long before its end; record with a longer --interval, or a lower -F");
    else if (fabs(rest) <= tail->unexplained.margin)
        WARN(tail, "the slow executions have too few samples for the causes to add up well; record "
                   "for longer, or raise -F");
    else if (rest < 0)
        WARN(tail, "the causes add up to more than the gap, as when an execution runs on several "
                   "threads at once");
    else if (is_mostly(in->profile, "go"))
        WARN(tail, "the unexplained time was most likely spent parked, on a channel, a lock or the "
                   "network, where no sample sees a goroutine even with --wall; add an --op-call "
                   "for each function that may wait");
    else if (!in->has_wall_time)
        WARN(tail, "the unexplained time was most likely spent waiting; record with --wall to see "
                   "for what, or in async code put a timed op around each await");
    else if (is_mostly(in->profile, "python"))
        WARN(tail, "the unexplained time was spent outside the op: in an await or a queue, or "
                   "while a WSGI server sent the body, as to a slow client; or before the "
                   "recording. To see which await, put a timed op around each");
    else
        WARN(tail, "the unexplained time was spent on no thread, as in an await or a queue, or "
                   "before the recording, or on threads too short-lived to be sampled, or a "
                   "hypervisor stole it. To see which await, put a timed op around each");
}

static struct tail explain(const struct sampled *in, const latency *l, const GArray *logged,
                           const GArray *encounters, const struct tail_options *options)
{
    struct tail tail = {l, .warnings = g_ptr_array_new_with_free_func(g_free)};

    if (!l->of[EXECUTION_ENDED].count)
        return tail;
    tail.limit = choose_limit(l, options->slower_than);
    divide(&tail, logged);
    if (options->tag)
        tail.slow = find_tagged(l, encounters, options->tag);
    if (tail.slow.count && tail.typical.count) {
        g_autoptr(GArray) members = choose_members(&tail, encounters, options->tag);

        tail.causes = causes_new(in, l->name, members, tail.slow.count, tail.typical.count);
        tail.unexplained =
            (struct excess){tail.slow.mean - tail.causes->all.slow,
                            tail.typical.mean - tail.causes->all.typical, tail.causes->all.margin};
        warn_of_rest(&tail, in, encounters);
    }
    warn_of_groups(&tail, logged, options->tag != 0);
    return tail;
}

static void clear_tail(void *data)
{
    struct tail *tail = data;

    causes_free(tail->causes);
    g_ptr_array_unref(tail->warnings);
}

static gboolean has_name(const void *l, const void *name)
{
    return strcmp(((const latency *)l)->name, name) == 0;
}

static bool check_ops(const profile *p, const GPtrArray *latencies, const GPtrArray *ops,
                      GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);

    if (!latencies->len && profile_is_cut(p))
        return fail(error, "a range of time has no histograms of timed ops; name the whole files "
                           "that cover it");
    if (!latencies->len)
        return fail(error, "the profile has no timed ops; time one with OPSCOPE_TIMED, or record "
                           "with --op-call, and do not filter it first");
    for (guint i = 0; i < MIN(latencies->len, MOST_NAMES_SHOWN); i++)
        g_string_append_printf(names, "%s%.200s", i ? ", " : "",
                               ((latency *)latencies->pdata[i])->name);
    for (guint i = 0; ops && i < ops->len; i++)
        if (!g_ptr_array_find_with_equal_func((GPtrArray *)latencies, ops->pdata[i], has_name,
                                              NULL))
            return fail(error, "there is no timed op '%s'; timed ops in the profile: %s%s",
                        (char *)ops->pdata[i], names->str,
                        latencies->len > MOST_NAMES_SHOWN ? ", ..." : "");
    return true;
}

static bool choose_ops(tails *all, GHashTable *encounters, GError **error)
{
    const struct tail_options *options = &all->options;

    for (guint i = all->latencies->len; i-- > 0;) {
        const latency *l = all->latencies->pdata[i];
        bool is_named = !options->ops || g_ptr_array_find_with_equal_func(
                                             (GPtrArray *)options->ops, l->name, g_str_equal, NULL);

        if (!is_named ||
            (options->tag &&
             !find_tagged(l, g_hash_table_lookup(encounters, l->name), options->tag).count))
            g_ptr_array_remove_index(all->latencies, i);
    }
    return all->latencies->len ||
           fail(error,
                "none of the slowest executions has the tag %" PRIu64
                ", and only those keep theirs; 'opscope report -n 0' lists them",
                options->tag);
}

static bool explain_each(tails *all, const profile *p, GHashTable *encounters, GError **error)
{
    int wall = profile_find_sample_type(p, TYPE_WALL);
    struct sampled in = {p, .ticks = profile_find_sample_type(p, TYPE_SAMPLES),
                         .has_wall_time = wall >= 0};

    if (!measure_init(&in.time, p, wall >= 0 ? wall : profile_find_sample_type(p, TYPE_CPU), error))
        return false;
    g_autoptr(functions) code = in.code = functions_new(p, &in.time, error);
    if (!code)
        return false;
    g_autofree uint8_t *wait_reasons = in.wait_reasons = wait_reasons_by_function(code);
    g_autoptr(GHashTable) logged = profile_logged_by_op(p);

    all->has_wall_time = in.has_wall_time;
    for (guint i = 0; i < MIN(all->latencies->len, all->options.most_ops); i++) {
        const latency *l = all->latencies->pdata[i];
        struct tail tail = explain(&in, l, g_hash_table_lookup(logged, l->name),
                                   g_hash_table_lookup(encounters, l->name), &all->options);

        g_array_append_val(all->each, tail);
    }
    return true;
}

tails *tails_new(const profile *p, const struct tail_options *options, GError **error)
{
    g_autoptr(tails) all = g_new0(tails, 1);
    g_autoptr(GHashTable) encounters = encounters_by_op(p);
    g_autoptr(GPtrArray) warnings = profile_warnings(p);
    unsigned unreadable;

    *all = (tails){*options, false, profile_latencies(p, &unreadable),
                   g_array_new(FALSE, FALSE, sizeof(struct tail)),
                   g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(all->each, clear_tail);
    for (guint i = 0; i < warnings->len; i++)
        g_ptr_array_add(all->warnings, g_strdup(warnings->pdata[i]));
    latency_warn_of_unreadable(all->warnings, unreadable);
    if (!check_ops(p, all->latencies, options->ops, error) || !choose_ops(all, encounters, error) ||
        !explain_each(all, p, encounters, error))
        return NULL;
    return g_steal_pointer(&all);
}

void tails_free(tails *all)
{
    if (!all)
        return;
    g_array_unref(all->each);
    g_ptr_array_unref(all->latencies);
    g_ptr_array_unref(all->warnings);
    g_free(all);
}
