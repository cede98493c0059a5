#include "collect/counts/counts.h"

#include "base/clock.h"
#include "base/sum.h"
#include "base/text.h"
#include "collect/counts/counters.h"
#include "collect/ledgers.h"
#include "profile/facts.h"

/* Growth in a process that is not known to be profiled. */
struct unclaimed {
    uint32_t own_pid;
    uint32_t id;
    uint64_t n;
    int64_t read_at;
};

typedef struct counts {
    const struct recording *in;
    GHashTable *sums; /* int64_t, by name */
    int64_t uncounted;
    bool saw_damage;
} counts;

/* The counts of one registry. */
struct book {
    counts *owner;
    const struct ledger *ledger;
    registry *names;
    counter_reader *reader;
    GArray *unclaimed;
    GArray *sums; /* int64_t, by id */
};

static void *open_book(void *context, const struct ledger *ledger, registry *names)
{
    struct book *book = g_new(struct book, 1);

    *book = (struct book){context,
                          ledger,
                          names,
                          counter_reader_new(names),
                          g_array_new(FALSE, FALSE, sizeof(struct unclaimed)),
                          g_array_new(FALSE, TRUE, sizeof(int64_t))};
    return book;
}

static void close_book(void *data)
{
    struct book *book = data;

    counter_reader_free(book->reader);
    g_array_unref(book->unclaimed);
    g_array_unref(book->sums);
    g_free(book);
}

static bool claim(struct book *book, uint32_t own_pid, uint32_t id, uint64_t n)
{
    if (!ledger_is_profiled(book->ledger, own_pid))
        return false;
    g_array_set_size(book->sums, MAX(book->sums->len, id + 1));
    add_saturating(&g_array_index(book->sums, int64_t, id), (int64_t)n);
    return true;
}

static void take_growth(void *context, uint32_t own_pid, uint32_t id, uint64_t n)
{
    struct book *book = context;

    if (!claim(book, own_pid, id, n))
        g_array_append_vals(book->unclaimed, &(struct unclaimed){own_pid, id, n, kernel_now()}, 1);
}

static bool has_ended(void *book, uint32_t own_pid)
{
    return ledger_has_ended(((struct book *)book)->ledger, own_pid);
}

static void read_counters(void *data, enum reading what)
{
    struct book *book = data;
    struct counter_sink sink = {book, what == READ_ENDED ? has_ended : NULL,
                                what == READ_BASELINE ? NULL : take_growth};
    struct counter_faults faults = counter_reader_read(book->reader, &sink);

    if (what == READ_BASELINE)
        return;
    add_saturating(&book->owner->uncounted, (int64_t)MIN(faults.uncounted, INT64_MAX));
    book->owner->saw_damage |= faults.is_damaged;
}

static bool saw_takeover(void *book)
{
    return counter_reader_saw_takeover(((struct book *)book)->reader);
}

static void settle(void *data, int64_t too_old)
{
    struct book *book = data;
    guint kept = 0;

    for (guint i = 0; i < book->unclaimed->len; i++) {
        struct unclaimed growth = g_array_index(book->unclaimed, struct unclaimed, i);
        if (!claim(book, growth.own_pid, growth.id, growth.n) && growth.read_at >= too_old)
            g_array_index(book->unclaimed, struct unclaimed, kept++) = growth;
    }
    g_array_set_size(book->unclaimed, kept);
}

static void name_sums(void *data)
{
    struct book *book = data;

    for (uint32_t id = 0; id < book->sums->len; id++) {
        int64_t n = g_array_index(book->sums, int64_t, id);
        const struct op_name *name = n ? registry_find(book->names, id) : NULL;

        book->owner->saw_damage |= n && !name;
        if (!name)
            continue;
        if (!g_hash_table_contains(book->owner->sums, name->text))
            g_hash_table_insert(book->owner->sums, g_strdup(name->text), g_new0(int64_t, 1));
        add_saturating(g_hash_table_lookup(book->owner->sums, name->text), n);
    }
    g_array_set_size(book->sums, 0);
}

static void add_fact(void *name, void *n, void *sum)
{
    tally_add_fact(sum, FACT_COUNT, name, *(int64_t *)n);
}

static void cut(void *context, int64_t time, int64_t missed)
{
    counts *c = context;
    tally *sum = c->in->sum;
    g_autofree char *ended = text_count(missed);
    if (missed && g_hash_table_size(c->sums))
        profile_warn(tally_profile(sum),
                     "%s program%s ended before the counters could be read; those calls are left "
                     "out, so calls are too few, and times per call may be too high",
                     ended, missed == 1 ? "" : "s");
    g_hash_table_foreach(c->sums, add_fact, sum);
    g_hash_table_remove_all(c->sums);

    g_autofree char *uncounted = text_count(c->uncounted);
    if (c->uncounted)
        profile_warn(tally_profile(sum),
                     "%s calls of opscope_count() found no room for a counter, so counts are "
                     "too low; count on fewer threads, or register the counted ops first",
                     uncounted);
    if (c->saw_damage)
        profile_warn(tally_profile(sum), "counts may be wrong: the program has damaged "
                                         "its counters, or counts an id that it never "
                                         "registered");
    c->uncounted = 0;
    c->saw_damage = false;
}

static void free_counts(void *context)
{
    g_hash_table_unref(((counts *)context)->sums);
    g_free(context);
}

static void *create(struct recording *in, GError **error)
{
    static const struct bookkeeper keeper = {open_book, close_book, read_counters, saw_takeover,
                                             settle,    name_sums,  cut,           free_counts};
    counts *c = g_new(counts, 1);

    *c = (counts){in, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return ledgers_new(in, &keeper, c);
}

const struct collector counts_collector = LEDGERS_COLLECTOR(create);
