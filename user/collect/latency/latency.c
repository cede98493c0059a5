#include "collect/latency/latency.h"

#include "base/clock.h"
#include "base/sum.h"
#include "base/text.h"
#include "collect/latency/timings.h"
#include "collect/ledgers.h"
#include "lib/ticks.h"
#include "profile/facts.h"

typedef struct latencies {
    const struct recording *in;
    GHashTable *by_name; /* latency, since the last cut */
    uint64_t run;
    uint64_t stretch;
    bool trusts_counter;
    int64_t untimed;
    int64_t untracked;
    bool saw_damage;
    bool saw_newer;
    bool saw_counter;
} latencies;

/* The executions of one op in one process, until that is known to be profiled. */
struct account {
    uint64_t key; /* own PID << 32 | id */
    int64_t read_at;
    latency *sum;
};

/* The timed executions of one registry. */
struct book {
    latencies *owner;
    const struct ledger *ledger;
    registry *names;
    timing_reader *reader;
    GHashTable *accounts;  /* by key */
    GArray *logged;        /* struct numbered_execution, for as long as their accounts last */
    GArray *open;          /* likewise, as of the last reading */
    GHashTable *abandoned; /* their numbers: they stay in the registry, and are told of once */
};

static void free_account(void *account)
{
    latency_free(((struct account *)account)->sum);
    g_free(account);
}

static void *open_book(void *context, const struct ledger *ledger, registry *names)
{
    struct book *book = g_new(struct book, 1);

    *book = (struct book){context,
                          ledger,
                          names,
                          timing_reader_new(names),
                          g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_account),
                          g_array_new(FALSE, FALSE, sizeof(struct numbered_execution)),
                          g_array_new(FALSE, FALSE, sizeof(struct numbered_execution)),
                          g_hash_table_new(NULL, NULL)};
    return book;
}

static void close_book(void *data)
{
    struct book *book = data;

    timing_reader_free(book->reader);
    g_hash_table_unref(book->accounts);
    g_array_unref(book->logged);
    g_array_unref(book->open);
    g_hash_table_unref(book->abandoned);
    g_free(book);
}

static latency *find_account(void *context, uint32_t own_pid, uint32_t id)
{
    struct book *book = context;
    uint64_t key = (uint64_t)own_pid << 32 | id;
    struct account *account = g_hash_table_lookup(book->accounts, &key);

    if (!account) {
        account = g_new(struct account, 1);
        *account = (struct account){key, kernel_now(), latency_new(NULL)};
        g_hash_table_insert(book->accounts, &account->key, account);
    }
    return account->sum;
}

static void read_book(void *data, enum reading what)
{
    struct book *book = data;
    latencies *all = book->owner;
    struct timing_sink sink = {book, find_account, book->logged, book->open};

    g_array_set_size(book->open, 0);
    struct timing_faults faults =
        timing_reader_read(book->reader, what == READ_BASELINE ? NULL : &sink);
    if (what == READ_BASELINE)
        return;
    add_saturating(&all->untimed, (int64_t)MIN(faults.untimed, INT64_MAX));
    add_saturating(&all->untracked, (int64_t)MIN(faults.untracked, INT64_MAX));
    all->saw_damage |= faults.is_damaged;
    all->saw_newer |= faults.is_too_new;
    all->saw_counter |= faults.uses_counter;
}

/* The logs of the slowest executions reach back only a second or so. */
static bool is_due(void *book)
{
    return true;
}

/* NULL for an id that has no name. */
static latency *latency_of(struct book *book, uint32_t id)
{
    const struct op_name *name = registry_find(book->names, id);
    latency *found = name ? g_hash_table_lookup(book->owner->by_name, name->text) : NULL;

    book->owner->saw_damage |= !name;
    if (name && !found) {
        found = latency_new(name->text);
        g_hash_table_insert(book->owner->by_name, found->name, found);
    }
    return found;
}

static void add_unended(struct book *book, enum execution_state state)
{
    for (guint i = 0; i < book->open->len; i++) {
        const struct numbered_execution *one =
            &g_array_index(book->open, struct numbered_execution, i);
        bool is_meant = state == EXECUTION_OPEN ? ledger_is_profiled(book->ledger, one->own_pid)
                                                : ledger_has_ended(book->ledger, one->own_pid);

        if (!is_meant || g_hash_table_contains(book->abandoned, GUINT_TO_POINTER(one->number)))
            continue;
        if (state == EXECUTION_ABANDONED) {
            g_hash_table_add(book->abandoned, GUINT_TO_POINTER(one->number));
            execution_log_add_abandoned(book->owner->in->executions,
                                        registry_execution_key(book->names, one->number),
                                        one->start);
        }
        latency *sum = latency_of(book, one->id);
        if (sum) {
            sum->of[state].count++;
            executions_offer(&sum->of[state], &one->one);
        }
    }
}

static void hand_over_logged(struct book *book)
{
    struct numbered_execution *all = (struct numbered_execution *)book->logged->data;
    guint kept = 0;

    for (guint i = 0; i < book->logged->len; i++) {
        const struct numbered_execution *one = &all[i];
        uint64_t account = (uint64_t)one->own_pid << 32 | one->id;
        latency *sum =
            ledger_is_profiled(book->ledger, one->own_pid) ? latency_of(book, one->id) : NULL;

        if (sum) {
            executions_offer(&sum->of[EXECUTION_ENDED], &one->one);
            execution_log_add_ended(book->owner->in->executions,
                                    registry_execution_key(book->names, one->number), sum->name,
                                    one->start, &one->one);
        } else if (g_hash_table_contains(book->accounts, &account)) {
            all[kept++] = *one;
        }
    }
    g_array_set_size(book->logged, kept);
}

static void hand_over_open(const struct book *book)
{
    for (guint i = 0; i < book->open->len; i++) {
        const struct numbered_execution *one =
            &g_array_index(book->open, struct numbered_execution, i);

        if (!g_hash_table_contains(book->abandoned, GUINT_TO_POINTER(one->number)))
            execution_log_add_open(book->owner->in->executions,
                                   registry_execution_key(book->names, one->number), one->start);
    }
}

static void settle(void *data, int64_t too_old)
{
    struct book *book = data;
    GHashTableIter each;
    struct account *account;

    g_hash_table_iter_init(&each, book->accounts);
    while (g_hash_table_iter_next(&each, NULL, (void **)&account)) {
        bool is_claimed = ledger_is_profiled(book->ledger, (uint32_t)(account->key >> 32));
        latency *sum = is_claimed ? latency_of(book, (uint32_t)account->key) : NULL;

        if (sum)
            latency_merge(sum, account->sum);
        if (is_claimed || account->read_at < too_old)
            g_hash_table_iter_remove(&each);
    }
    hand_over_logged(book);
    add_unended(book, EXECUTION_ABANDONED);
    hand_over_open(book);
}

static void post(void *book)
{
    add_unended(book, EXECUTION_OPEN);
}

static void add_fact(void *name, void *sum, void *context)
{
    const latencies *all = context;

    profile_add_latency(tally_profile(all->in->sum), tally_id(all->in->sum), all->run, all->stretch,
                        sum);
}

static void warn(const latencies *all, profile *p)
{
    g_autofree char *untimed = text_count(all->untimed);
    g_autofree char *untracked = text_count(all->untracked);

    if (all->untimed)
        profile_warn(p,
                     "%s timed executions found no room in a histogram, and are left out "
                     "of the latencies; time fewer ops, or on fewer threads",
                     untimed);
    if (all->untracked)
        profile_warn(p,
                     "%s timed executions began while too many were open, so they have no "
                     "tag and are not shown as open; look for an opscope_begin() that is "
                     "never ended",
                     untracked);
    if (all->saw_damage)
        profile_warn(p, "latencies may be wrong: the program has damaged its histograms, or "
                        "times an id that it never registered");
    if (all->saw_newer)
        profile_warn(p, "latencies are missing: the program's libopscope keeps them in a newer "
                        "form; update opscope");
    if (all->saw_counter && !all->trusts_counter)
        profile_warn(p, "latencies may be wrong: the program times by the CPU's counter, which "
                        "the kernel has stopped trusting; restart the program");
}

/* The collector of counts warns of the programs that were missed: their counts are missing too. */
static void cut(void *context, int64_t time, int64_t missed)
{
    latencies *all = context;

    g_hash_table_foreach(all->by_name, add_fact, all);
    g_hash_table_remove_all(all->by_name);
    warn(all, tally_profile(all->in->sum));
    *all = (latencies){all->in, all->by_name, all->run, all->stretch + 1, all->trusts_counter};
}

static void free_latencies(void *context)
{
    g_hash_table_unref(((latencies *)context)->by_name);
    g_free(context);
}

static void *create(struct recording *in, GError **error)
{
    static const struct bookkeeper keeper = {open_book, close_book, read_book, is_due,
                                             settle,    post,       cut,       free_latencies};
    latencies *all = g_new(latencies, 1);

    *all = (latencies){
        in, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)latency_free),
        (uint64_t)g_random_int() << 32 | g_random_int(),
        .trusts_counter = ticks_choose_clock() == TICKS_COUNTER};
    return ledgers_new(in, &keeper, all);
}

const struct collector latency_collector = LEDGERS_COLLECTOR(create);
