#include "profile/slowness.h"

#include "base/duration.h"
#include "base/sum.h"
#include "base/text.h"
#include "profile/facts.h"

#include <string.h>

bool slowness_parse(const char *text, struct slowness *slowness)
{
    char *end;

    *slowness = (struct slowness){0};
    if (*text != 'p')
        return duration_parse(text, &slowness->ns);
    slowness->percent = g_ascii_strtod(text + 1, &end);
    return !*end && !text[1 + strspn(text + 1, G_CSET_DIGITS ".")] && slowness->percent > 0 &&
           slowness->percent < 100;
}

static const struct latency_bin *bin_of(const latency *l, guint index)
{
    return &g_array_index(l->bins, struct latency_bin, index);
}

static int64_t count_beyond(const latency *l, int64_t limit)
{
    int64_t count = 0;

    for (guint i = l->bins->len; i-- > 0 && bin_of(l, i)->duration > limit;)
        add_saturating(&count, bin_of(l, i)->count);
    return count;
}

int64_t slowness_limit(struct slowness slowness, const latency *l)
{
    if (slowness.percent <= 0)
        return duration_class(slowness.ns);
    double wanted = (double)l->of[EXECUTION_ENDED].count * (100 - slowness.percent) / 100;
    double beyond = 0;

    for (guint i = l->bins->len; i > 0;) {
        int64_t limit = duration_class(bin_of(l, i - 1)->duration);
        double within = 0;

        for (; i > 0 && duration_class(bin_of(l, i - 1)->duration) == limit; i--)
            within += (double)bin_of(l, i - 1)->count;
        if (beyond > 0 && beyond + within / 2 > wanted)
            return limit;
        beyond += within;
    }
    return l->bins->len ? duration_class(bin_of(l, 0)->duration) : INT64_MAX;
}

int64_t latency_unlogged_beyond(const latency *l, const GArray *logged, int64_t limit)
{
    /* A bin's duration is accurate to 1%. */
    int64_t count = count_beyond(l, limit + MIN(limit / 90, INT64_MAX - limit));

    for (guint i = 0; logged && i < logged->len; i++)
        if (g_array_index(logged, struct logged_class, i).limit > limit)
            count = MAX(count - g_array_index(logged, struct logged_class, i).count, 0);
    return count;
}

bool enclosing_is_beyond(const struct enclosing *one, int64_t limit)
{
    return one->duration > limit;
}

bool tag_parse(const char *text, uint64_t *tag)
{
    bool is_hex = g_str_has_prefix(text, "0x");
    guint64 number = 0;

    g_ascii_string_to_unsigned(text + (is_hex ? 2 : 0), is_hex ? 16 : 10, 1, UINT64_MAX, &number,
                               NULL);
    return (*tag = number) != 0;
}

static bool is_listed(const GPtrArray *ops, const char *name)
{
    return ops && g_ptr_array_find_with_equal_func((GPtrArray *)ops, name, g_str_equal, NULL);
}

static bool has_tag(const struct enclosing *one, const GPtrArray *tags)
{
    uint64_t tag;

    for (guint i = 0; i < tags->len; i++)
        if (tag_parse(tags->pdata[i], &tag) && tag == one->tag)
            return true;
    return false;
}

/* A percentile's limit for each op that has a histogram. */
static GHashTable *limits_by_op(const profile *p, struct slowness slowness)
{
    GHashTable *limits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    unsigned unreadable;
    g_autoptr(GPtrArray) all = slowness.percent > 0 ? profile_latencies(p, &unreadable) : NULL;

    for (guint i = 0; all && i < all->len; i++) {
        const latency *l = all->pdata[i];

        g_hash_table_insert(limits, g_strdup(l->name),
                            g_memdup2(&(int64_t){slowness_limit(slowness, l)}, sizeof(int64_t)));
    }
    return limits;
}

static bool is_slow(const struct enclosing *one, struct slowness slowness, GHashTable *limits)
{
    const int64_t *limit = g_hash_table_lookup(limits, one->op);

    if (slowness.percent > 0)
        return limit && enclosing_is_beyond(one, *limit);
    /* Only ENCLOSING_ENDED has a rounded duration, and so needs a rounded limit. */
    return enclosing_is_beyond(one, one->kind == ENCLOSING_ENDED ? duration_class(slowness.ns)
                                                                 : slowness.ns);
}

void executions_judge(const profile *p, const struct execution_filter *filter, bool *passes)
{
    struct slowness slowness = {0};

    if (!filter->slower_than && !filter->tags)
        return;
    bool asks_slow = filter->slower_than && slowness_parse(filter->slower_than, &slowness);
    g_autoptr(GHashTable) limits = limits_by_op(p, slowness);
    for (uint32_t labels = 0; labels < interner_count(p->label_sets); labels++) {
        g_autoptr(GArray) all = profile_executions(p, labels);
        bool has_named = false, named_is_slow = false, any_is_slow = false, is_tagged = false;

        for (guint i = 0; i < all->len; i++) {
            const struct enclosing *one = &g_array_index(all, struct enclosing, i);
            bool is_named = is_listed(filter->ops, one->op);
            bool slow = !asks_slow || is_slow(one, slowness, limits);

            has_named |= is_named;
            named_is_slow |= is_named && slow;
            any_is_slow |= slow;
            is_tagged |= !filter->tags || has_tag(one, filter->tags);
        }
        passes[labels] &= is_tagged && (has_named ? named_is_slow : any_is_slow);
    }
}

void executions_warn(profile *p, const struct execution_filter *filter)
{
    struct slowness slowness;
    unsigned unreadable;

    if (!filter->slower_than || !slowness_parse(filter->slower_than, &slowness))
        return;
    g_autoptr(GPtrArray) all = profile_latencies(p, &unreadable);
    g_autoptr(GHashTable) logged = profile_logged_by_op(p);
    if (slowness.percent <= 0 && duration_class(slowness.ns) != slowness.ns) {
        g_autofree char *limit = text_duration((double)duration_class(slowness.ns));
        profile_warn(p,
                     "durations are kept to two digits, so "
                     "--slower-than is rounded up to %s",
                     limit);
    }
    for (guint i = 0; i < all->len; i++) {
        const latency *l = all->pdata[i];
        int64_t limit = slowness_limit(slowness, l);
        int64_t missed = latency_unlogged_beyond(l, g_hash_table_lookup(logged, l->name), limit);
        int64_t beyond = count_beyond(l, limit);
        g_autofree char *missed_text = text_count(missed);
        g_autofree char *beyond_text = text_count(beyond);

        if (missed > beyond / 100 && (!filter->ops || is_listed(filter->ops, l->name)))
            profile_warn(p,
                         "\"%s\" is too busy for all its executions to be logged, so the "
                         "samples of %s of the %s slower ones are missing; raise "
                         "--slower-than",
                         l->name, missed_text, beyond_text);
    }
}

char *executions_explain_empty(const profile *p, const struct execution_filter *filter)
{
    unsigned unreadable;
    g_autoptr(GPtrArray) all = profile_latencies(p, &unreadable);
    int64_t longest = 0;

    if (!profile_find_string(p, LABEL_EXECUTIONS))
        return g_strdup(
            "no sample is inside a timed execution; time an op with OPSCOPE_TIMED or --op-call");
    if (filter->tags)
        return g_strdup("only the slowest executions keep their tags, and a brief one may have no "
                        "sample; 'opscope report -n 0' lists them");
    if (!all->len && *filter->slower_than == 'p')
        return g_strdup("a percentile needs an op's histogram, which an earlier filter or a range "
                        "of time has dropped; give a time");
    for (guint i = 0; i < all->len; i++) {
        const latency *l = all->pdata[i];

        if (l->bins->len)
            longest = MAX(longest, bin_of(l, l->bins->len - 1)->duration);
    }
    g_autofree char *text = text_duration((double)longest);
    return longest ? g_strdup_printf("the slowest execution took %s", text)
                   : g_strdup("give a shorter time");
}
