#include "collect/wall/parallelism.h"

#include "profile/facts.h"
#include "profile/ops.h"

#include <math.h>

struct op_ticks {
    int64_t time; /* that threads ran in the op; known only at the end */
    int64_t ticks;
    int64_t peers;
    int64_t alone;
    int64_t queued;
};

/* An op's time alone is that by its ticks, plus `of_doubt` times its doubt, all times `factor`. */
struct correction {
    double of_doubt;
    double factor;
};

struct parallelism {
    int running;
    int runnable;
    int living;
    bool had_several; /* living at once */
    int64_t since;
    GArray *time_with; /* int64_t, by the number of threads running */
    GHashTable *by_op; /* struct op_ticks, by string_id */
};

parallelism *parallelism_new(void)
{
    parallelism *threads = g_new(parallelism, 1);

    *threads = (parallelism){.since = INT64_MAX,
                             .time_with = g_array_new(FALSE, TRUE, sizeof(int64_t)),
                             .by_op = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return threads;
}

void parallelism_free(parallelism *threads)
{
    if (!threads)
        return;
    g_array_unref(threads->time_with);
    g_hash_table_unref(threads->by_op);
    g_free(threads);
}

void parallelism_begin(parallelism *threads, int64_t time)
{
    threads->since = time;
}

/* Records of different CPUs can be some µs out of order; the clock then stands still. */
static void advance(parallelism *threads, int64_t time)
{
    if (time > threads->since) {
        if (threads->time_with->len <= (guint)threads->running)
            g_array_set_size(threads->time_with, (guint)threads->running + 1);
        g_array_index(threads->time_with, int64_t, threads->running) += time - threads->since;
        threads->since = time;
    }
}

void parallelism_change(parallelism *threads, int64_t time, enum thread_state from,
                        enum thread_state to)
{
    int by = (to == THREAD_RUNNING) - (from == THREAD_RUNNING);

    if (by)
        advance(threads, time);
    threads->running += by;
    threads->runnable += (to == THREAD_RUNNABLE) - (from == THREAD_RUNNABLE);
    threads->living += (to != THREAD_GONE) - (from != THREAD_GONE);
    threads->had_several |= threads->living > 1;
}

static struct op_ticks *op_of(parallelism *threads, const profile *p, uint32_t labels)
{
    const struct profile_label *op =
        profile_find_label(p, labels, profile_find_string(p, LABEL_OP));
    void *key = GUINT_TO_POINTER(op ? op->text : 0);
    struct op_ticks *count = g_hash_table_lookup(threads->by_op, key);

    if (!count)
        g_hash_table_insert(threads->by_op, key, count = g_new0(struct op_ticks, 1));
    return count;
}

void parallelism_tick(parallelism *threads, tally *sum, struct tally_site site)
{
    struct op_ticks *count = op_of(threads, tally_profile(sum), site.labels);

    count->ticks++;
    count->peers += MAX(threads->running, 1);
    count->alone += threads->running <= 1;
    count->queued += threads->running <= 1 && threads->runnable > 0;
}

/* Gives each op its CPU time, and returns the total. */
static int64_t add_up_ops(parallelism *threads, const profile *p)
{
    int cpu = profile_find_sample_type(p, TYPE_CPU);
    int64_t total = 0;

    for (guint i = 0; i < p->samples->len; i++) {
        int64_t time = profile_values(p, i)[cpu];

        if (time > 0)
            op_of(threads, p, profile_sample(p, i)->labels)->time += time;
        total += time;
    }
    return total;
}

/* The sum of each level's time, times its number of threads to a power. */
static double moment_of(const GArray *time_with, int power)
{
    double sum = 0;

    for (guint i = 0; i < time_with->len; i++)
        sum += pow(i, power) * (double)g_array_index(time_with, int64_t, i);
    return sum;
}

/*
 * The switches do not show all that the kernel's figures do: a run is charged from a little before
 * its switch, and not for stolen time. The difference moves time to the next level, up or down.
 */
static void agree_with_cpu_time(GArray *time_with, int64_t cpu_time)
{
    int64_t *time = (int64_t *)time_with->data;
    double seen = moment_of(time_with, 1);
    double missing = (double)cpu_time - seen;

    if (seen <= 0)
        return;
    guint top = time_with->len - 1;
    double below_top = moment_of(time_with, 0) - (double)time[top];
    for (guint i = top; missing > 0 && below_top > 0 && i > 0; i--) {
        int64_t moved = (int64_t)((double)time[i - 1] * fmin(missing / below_top, 1));
        time[i - 1] -= moved;
        time[i] += moved;
    }
    for (guint i = 1; missing < 0 && i <= top; i++) {
        int64_t moved = (int64_t)((double)time[i] * fmin(-missing * i / seen, 1));
        time[i] -= moved;
        time[i - 1] += moved;
    }
}

/* Scales a count of ticks up to all of an op's time. An op with no tick gets the overall ratio. */
static double estimate(const struct op_ticks *op, int64_t count, double overall)
{
    return (double)op->time * (op->ticks ? (double)count / (double)op->ticks : overall);
}

/* An op's time, times the share that was alone, times the rest: 0 if all its ticks say the same. */
static double doubt_of(const struct op_ticks *op, double overall)
{
    double by_ticks = estimate(op, op->alone, overall);

    return by_ticks * (1 - by_ticks / fmax((double)op->time, 1));
}

/*
 * The time that one thread ran alone is known, and the ticks only share it out. The difference goes
 * first to the ops in doubt, at most their doubt, which keeps each between 0 and its whole time.
 * The rest goes to all ops in proportion, and is dropped where an op has no more time.
 */
static struct correction correction_for(const parallelism *threads, double alone, double overall)
{
    double estimated = 0, doubt = 0;
    const struct op_ticks *op;
    GHashTableIter each;

    g_hash_table_iter_init(&each, threads->by_op);
    while (g_hash_table_iter_next(&each, NULL, (void **)&op)) {
        estimated += estimate(op, op->alone, overall);
        doubt += doubt_of(op, overall);
    }
    double of_doubt = CLAMP((alone - estimated) / fmax(doubt, 1), -1, 1);
    return (struct correction){of_doubt, alone / fmax(estimated + of_doubt * doubt, 1)};
}

static void add_op_facts(const parallelism *threads, tally *sum)
{
    double ran = fmax(moment_of(threads->time_with, 1), 1);
    double peers = moment_of(threads->time_with, 2) / ran;
    double alone =
        threads->time_with->len > 1 ? (double)g_array_index(threads->time_with, int64_t, 1) : 0;
    struct correction correction = correction_for(threads, alone, alone / ran);
    const struct op_ticks *op;
    GHashTableIter each;
    void *name_id;

    g_hash_table_iter_init(&each, threads->by_op);
    while (g_hash_table_iter_next(&each, &name_id, (void **)&op)) {
        const char *name = profile_string(tally_profile(sum), GPOINTER_TO_UINT(name_id));
        double by_ticks = estimate(op, op->alone, alone / ran);
        double corrected = by_ticks + correction.of_doubt * doubt_of(op, alone / ran);
        double own = fmin(corrected * correction.factor, (double)op->time);

        tally_add_fact(sum, FACT_OP_TIME, name, op->time);
        tally_add_fact(sum, FACT_OP_PEERS, name,
                       (int64_t)(estimate(op, op->peers, peers) + by_ticks - own));
        tally_add_fact(sum, FACT_OP_ALONE, name, threads->had_several ? (int64_t)own : 0);
        tally_add_fact(sum, FACT_OP_QUEUED, name,
                       (int64_t)(own * (double)op->queued / (double)MAX(op->alone, 1)));
    }
}

void parallelism_settle(parallelism *threads, tally *sum, int64_t time)
{
    advance(threads, time);
    agree_with_cpu_time(threads->time_with, add_up_ops(threads, tally_profile(sum)));
    for (guint i = 0; i < threads->time_with->len; i++) {
        g_autofree char *name = g_strdup_printf("%u", i);
        tally_add_fact(sum, FACT_RUNNING, name, g_array_index(threads->time_with, int64_t, i));
    }
    add_op_facts(threads, sum);
    g_array_set_size(threads->time_with, 0);
    g_hash_table_remove_all(threads->by_op);
}
