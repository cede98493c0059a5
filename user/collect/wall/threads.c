#include "collect/wall/threads.h"

#include "base/hash.h"
#include "base/proc.h"
#include "collect/wall/parallelism.h"
#include "collect/wall/unsampled.h"
#include "collect/wall/wakers.h"
#include "profile/facts.h"
#include "profile/ops.h"

#define NO_SITE ((struct tally_site){UINT32_MAX, 0})
/* Time below 1/NEGLIGIBLE of a thread's running time is not worth rows of its own. */
#define NEGLIGIBLE 500
/* With fewer ticks, a thread's sampling error is larger than any bias from its context switches. */
#define TICKS_TO_JUDGE 100

/* A tick nearly always hits a thread before it has run this many times. */
#define MAX_RUNS 1024

struct wait_site {
    uint64_t signature; /* the key */
    struct tally_site site;
    uint32_t pid;
    uint32_t tid;
    int64_t announced_at;
};

struct tick_site {
    struct tally_site site; /* the key */
    int64_t ticks;
};

struct thread {
    uint64_t id; /* the key */
    uint32_t pid;
    uint32_t tid;
    enum thread_state state;
    int64_t since;
    struct tally_site site; /* where it waits, or last waited */
    struct waker waker;     /* unseen, but while the end of a wait is accounted */

    uint16_t cpu;
    int64_t runtime_at_switch; /* -1 unless this run's start was seen, and in this tally */
    int64_t runtime_at_wait;   /* negative if this wait's start was not seen */
    int64_t queued_at_wait;    /* the kernel's total of its waits for a CPU, at that start */
    int64_t unwoken;           /* how long it slept before this run, if no wake-up was seen */
    enum thread_state unwoken_state;
    int64_t last_queued; /* how long it was runnable before this run */
    int64_t ran;         /* not yet shared out */
    int64_t displaced;   /* likewise: it had a CPU, but the kernel did not charge it */
    int64_t early;       /* of `ran`: charged before its switches, where no tick can hit it */
    int64_t ticks;
    GHashTable *tick_sites; /* NULL until the first tick */
    GArray *runs; /* struct time_range, until then; NULL if there were none, or too many */
};

struct wall {
    const struct recording *in;
    parallelism *parallel;
    unsampled *unseen;
    wakers *wakers;
    GHashTable *threads;
    GHashTable *wait_sites;
    int64_t begins;
    int64_t ends;
    bool has_brief_runs; /* in this tally */
};

static void free_thread(void *data)
{
    struct thread *thread = data;

    g_clear_pointer(&thread->tick_sites, g_hash_table_unref);
    g_clear_pointer(&thread->runs, g_array_unref);
    g_free(thread);
}

static GHashTable *new_set(GDestroyNotify free_member)
{
    return g_hash_table_new_full(hash_word, g_int64_equal, free_member, NULL);
}

wall *wall_new(const struct recording *in)
{
    wall *clock = g_new(wall, 1);

    *clock = (wall){.in = in,
                    .parallel = parallelism_new(),
                    .unseen = unsampled_new(),
                    .wakers = wakers_new(in),
                    .threads = new_set(free_thread),
                    .wait_sites = new_set(g_free),
                    .begins = INT64_MAX,
                    .ends = INT64_MAX};
    return clock;
}

void wall_free(wall *clock)
{
    if (!clock)
        return;
    parallelism_free(clock->parallel);
    unsampled_free(clock->unseen);
    wakers_free(clock->wakers);
    g_hash_table_unref(clock->threads);
    g_hash_table_unref(clock->wait_sites);
    g_free(clock);
}

static struct thread *thread_of(wall *clock, uint64_t id)
{
    struct thread *thread = g_hash_table_lookup(clock->threads, &id);

    if (!thread) {
        thread = g_new(struct thread, 1);
        *thread = (struct thread){.id = id,
                                  .state = THREAD_GONE,
                                  .site = NO_SITE,
                                  .runtime_at_switch = -1,
                                  .runtime_at_wait = -1};
        g_hash_table_add(clock->threads, thread);
    }
    return thread;
}

/* Returns the thread's last site or, if the record of that was lost, a site that says so. */
static struct tally_site site_of(wall *clock, struct thread *thread)
{
    profile *p = tally_profile(clock->in->sum);

    if (thread->site.stack == NO_SITE.stack) {
        string_id unknown = profile_add_string(p, OP_UNKNOWN);
        struct profile_label labels[4] = {
            {.text = unknown}, {.text = unknown}, {.number = thread->pid}, {.number = thread->tid}};
        const char *keys[] = {LABEL_OP, LABEL_OP_PATH, LABEL_PID, LABEL_TID};

        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
            labels[i].key = profile_add_string(p, keys[i]);
        thread->site.stack = tally_add_stack(clock->in->sum, NULL, 0, END_OVERLOAD);
        thread->site.labels = profile_add_labels(p, labels, thread->pid ? 4 : 2);
    }
    return thread->site;
}

/* If no tick ever hits the thread, these say when it ran. */
static void note_run(struct thread *thread, struct time_range run)
{
    if (!thread->ticks && !thread->ran && !thread->runs)
        thread->runs = g_array_new(FALSE, FALSE, sizeof run);
    if (thread->runs && (thread->ticks || g_array_append_val(thread->runs, run)->len > MAX_RUNS))
        g_clear_pointer(&thread->runs, g_array_unref);
}

/* Accounts for the thread's present state up to a time, and returns how much that was. */
static int64_t account(wall *clock, struct thread *thread, int64_t time)
{
    int64_t start = MAX(thread->since, clock->begins);
    struct moment moment = {
        start,         MIN(time, clock->ends) - start, thread->pid, thread->tid, 0, thread->cpu,
        MOMENT_RUNNING};

    thread->since = MAX(thread->since, time);
    if (moment.duration <= 0 || thread->state == THREAD_GONE)
        return 0;
    if (thread->state == THREAD_RUNNING) {
        note_run(thread, (struct time_range){start, start + moment.duration});
        thread->ran += moment.duration;
    } else {
        struct ended_wait wait = {thread->id,    thread->pid,
                                  thread->state, site_of(clock, thread),
                                  start,         start + moment.duration};

        moment.kind = MOMENT_WAITING;
        moment.sample = wakers_add_wait(clock->wakers, &wait, &thread->waker);
    }
    if (clock->in->moments && thread->tid)
        timeline_add(clock->in->moments, &moment);
    return moment.duration;
}

static void share_out(wall *clock, struct thread *thread, enum thread_state state, int64_t time)
{
    const struct tick_site *at;
    GHashTableIter each;
    int64_t ticks = thread->ticks;

    if (time <= 0)
        return;
    if (!ticks && state == THREAD_RUNNING) {
        unsampled_add_thread(clock->unseen, site_of(clock, thread).labels, time, thread->runs);
        return;
    }
    if (!ticks) {
        struct tally_site site = {tally_add_stack(clock->in->sum, NULL, 0, END_NOT_SAMPLED),
                                  site_of(clock, thread).labels};
        tally_add_during(clock->in->sum, site, state, time, thread->runs);
        return;
    }
    for (g_hash_table_iter_init(&each, thread->tick_sites);
         ticks && g_hash_table_iter_next(&each, (void **)&at, NULL);) {
        int64_t part = (int64_t)((__int128)time * at->ticks / ticks);
        tally_add_time(clock->in->sum, at->site, state, part);
        time -= part;
        ticks -= at->ticks;
    }
}

static void offer_example(wall *clock, struct thread *thread, int64_t ran)
{
    int64_t missed = unsampled_time_like(ran, clock->in->period);
    const struct tick_site *at;
    GHashTableIter each;

    for (g_hash_table_iter_init(&each, thread->tick_sites);
         missed > 0 && g_hash_table_iter_next(&each, (void **)&at, NULL);)
        unsampled_add_example(clock->unseen, site_of(clock, thread).labels, at->site.labels,
                              missed * at->ticks / thread->ticks);
}

static void settle(wall *clock, struct thread *thread)
{
    int64_t displaced =
        thread->displaced > thread->ran / NEGLIGIBLE ? MIN(thread->displaced, thread->ran) : 0;

    if (thread->ticks)
        offer_example(clock, thread, thread->ran - displaced);
    share_out(clock, thread, THREAD_RUNNING, thread->ran - displaced);
    share_out(clock, thread, THREAD_RUNNABLE, displaced);
    clock->has_brief_runs |= thread->ticks >= TICKS_TO_JUDGE && thread->early > thread->ran / 25;
    thread->ran = thread->early = thread->displaced = thread->ticks = 0;
    g_clear_pointer(&thread->runs, g_array_unref);
    g_clear_pointer(&thread->tick_sites, g_hash_table_unref);
}

/* Returns how long the state before lasted. */
static int64_t change(wall *clock, struct thread *thread, enum thread_state state, int64_t time)
{
    int64_t lasted = account(clock, thread, time);

    parallelism_change(clock->parallel, MIN(time, clock->ends), thread->state, state);
    thread->state = state;
    return lasted;
}

static void retire(wall *clock, struct thread *thread, int64_t time)
{
    change(clock, thread, THREAD_GONE, time);
    settle(clock, thread);
    wakers_forget_thread(clock->wakers, thread->id);
    thread->site = NO_SITE;
    thread->pid = thread->tid = 0;
    thread->runtime_at_wait = -1;
    thread->unwoken = 0;
}

bool wall_knows(const wall *clock, uint64_t thread)
{
    return g_hash_table_contains(clock->threads, &thread);
}

void wall_add_thread(wall *clock, const struct thread_record *found, const struct tally_site *site)
{
    struct thread *thread = thread_of(clock, found->sample.thread);

    thread->pid = found->sample.pid;
    thread->tid = found->sample.tid;
    thread->site = site ? *site : NO_SITE;
    change(clock, thread, (enum thread_state)found->state, (int64_t)found->sample.header.time);
}

void wall_begin(wall *clock, int64_t time)
{
    clock->begins = time;
    parallelism_begin(clock->parallel, time);
}

void wall_end(wall *clock, int64_t time)
{
    clock->ends = time;
}

static void start_run(wall *clock, struct thread *thread, int64_t time, int64_t runtime)
{
    enum thread_state before = thread->state;
    int64_t lasted = change(clock, thread, THREAD_RUNNING, time);

    thread->last_queued = before == THREAD_RUNNABLE ? lasted : 0;
    thread->unwoken = before == THREAD_SLEEPING || before == THREAD_IO_WAIT ? lasted : 0;
    thread->unwoken_state = before;
    thread->runtime_at_switch = runtime;
}

void wall_take_tick(wall *clock, const struct sample_record *sample, struct tally_site site)
{
    struct thread *thread = thread_of(clock, sample->thread);
    union {
        struct tally_site site;
        uint64_t aligned;
    } key = {site};

    /* The last µs of an exiting thread are not accounted, and must not bring it back. */
    if (thread->state == THREAD_GONE && sample->end == END_EXITING)
        return;
    /* The switch to it was missed. The kernel's figure will say how long ago that was. */
    if (thread->state != THREAD_RUNNING)
        start_run(clock, thread, (int64_t)sample->header.time, thread->runtime_at_wait);
    if (sample->tid) {
        thread->pid = sample->pid;
        thread->tid = sample->tid;
    }
    thread->cpu = (uint16_t)sample->header.lane;
    if (thread->site.stack == NO_SITE.stack)
        thread->site = site;
    if (!thread->tick_sites)
        thread->tick_sites = new_set(g_free);
    struct tick_site *at = g_hash_table_lookup(thread->tick_sites, &key);
    if (!at)
        g_hash_table_add(thread->tick_sites, at = g_memdup2(&(struct tick_site){site}, sizeof *at));
    at->ticks++;
    thread->ticks++;
    parallelism_tick(clock->parallel, clock->in->sum, site);
}

void wall_take_wait_site(wall *clock, const struct sample_record *sample, struct tally_site site)
{
    struct wait_site fresh = {sample->signature, site, sample->pid, sample->tid,
                              (int64_t)sample->header.time};
    struct wait_site *known = g_hash_table_lookup(clock->wait_sites, &fresh.signature);

    if (known)
        *known = fresh;
    else
        g_hash_table_add(clock->wait_sites, g_memdup2(&fresh, sizeof fresh));
}

void wall_take_waker(wall *clock, const struct sample_record *sample, struct tally_site site)
{
    wakers_announce(clock->wakers, sample, site);
}

/*
 * The kernel's own figure for a run is the one that `top` and the thread's CPU clock show. It
 * starts a little before the switch, at the wake-up, and leaves out time that the host has stolen.
 */
static void agree_with_kernel(wall *clock, struct thread *thread, int64_t lasted, int64_t runtime)
{
    int64_t charged = runtime - thread->runtime_at_switch;
    int64_t early = MIN(charged - lasted, thread->last_queued);

    if (early > 0) {
        tally_add_time(clock->in->sum, thread->site, THREAD_RUNNABLE, -early);
        thread->ran += early;
        thread->early += early;
    }
    thread->displaced += lasted + MAX(early, 0) - charged;
}

/* After a missed wake-up, the kernel's figure says how much of the sleep was a wait for a CPU. */
static void recover_wake(wall *clock, struct thread *thread, int64_t queued)
{
    int64_t awake = MIN(queued - thread->queued_at_wait, thread->unwoken);

    if (awake > 0 && thread->runtime_at_wait >= 0) {
        tally_add_time(clock->in->sum, thread->site, thread->unwoken_state, -awake);
        tally_add_span(clock->in->sum, thread->site, THREAD_RUNNABLE, thread->since - awake, awake);
    }
    thread->queued_at_wait = queued;
    thread->unwoken = 0;
}

/* The low half of a slot's key is the number. */
static struct tally_site with_numbers(struct tally_site site, const __u32 *numbers)
{
    for (uint64_t *key = site.timed.key; key < site.timed.key + MAX_ENCLOSING && *key; key++)
        for (uint32_t i = 0; i < SWITCH_NUMBERS && numbers[i]; i++)
            if ((uint32_t)*key == NUMBER_STAND_IN(i))
                *key = *key >> 32 << 32 | numbers[i];
    return site;
}

static void switch_out(wall *clock, const struct switch_record *record)
{
    struct thread *thread = thread_of(clock, record->out_thread);
    const struct wait_site *at = g_hash_table_lookup(clock->wait_sites, &record->out_signature);
    int64_t time = (int64_t)record->header.time;
    bool is_whole_run = thread->state == THREAD_RUNNING && thread->runtime_at_switch >= 0 &&
                        thread->since >= clock->begins && time <= clock->ends;

    if (at) {
        thread->pid = at->pid;
        thread->tid = at->tid;
    }
    /* If the switch to it was missed, the kernel's figure says when that was. */
    if (thread->state != THREAD_RUNNING && thread->runtime_at_wait >= 0)
        start_run(clock, thread,
                  time - MAX((int64_t)record->out_runtime - thread->runtime_at_wait, 0), -1);
    recover_wake(clock, thread, (int64_t)record->out_queued);
    thread->runtime_at_wait = (int64_t)record->out_runtime;
    int64_t lasted = change(clock, thread, (enum thread_state)record->out_state, time);
    if (is_whole_run)
        agree_with_kernel(clock, thread, lasted, (int64_t)record->out_runtime);
    if (record->out_state == THREAD_GONE)
        retire(clock, thread, time);
    else
        thread->site = at ? with_numbers(at->site, record->out_numbers) : NO_SITE;
}

void wall_take_switch(wall *clock, const struct switch_record *record)
{
    if (record->out_thread)
        switch_out(clock, record);
    if (!record->in_thread)
        return;
    struct thread *thread = thread_of(clock, record->in_thread);
    start_run(clock, thread, (int64_t)record->header.time, (int64_t)record->in_runtime);
    thread->cpu = (uint16_t)record->header.lane;
}

void wall_take_wake(wall *clock, const struct wake_record *record)
{
    struct thread *thread = record->is_new ? thread_of(clock, record->thread)
                                           : g_hash_table_lookup(clock->threads, &record->thread);
    int64_t time = (int64_t)record->header.time;

    if (record->is_new) {
        const struct wait_site *at = g_hash_table_lookup(clock->wait_sites, &record->signature);
        retire(clock, thread, time);
        thread->runtime_at_wait = thread->queued_at_wait = 0;
        if (at) {
            thread->site = at->site;
            thread->pid = at->pid;
            thread->tid = at->tid;
        }
    }
    /* A thread can be woken before it has got as far as sleeping. */
    if (record->is_new ||
        (thread && (thread->state == THREAD_SLEEPING || thread->state == THREAD_IO_WAIT))) {
        /* What ends a wait after the recording may be the end of the recording itself. */
        if (time <= clock->ends)
            thread->waker = record->waker;
        change(clock, thread, THREAD_RUNNABLE, time);
        thread->waker.kind = WAKER_UNSEEN;
    }
}

static gboolean has_expired(void *site, void *unused, void *time)
{
    return *(int64_t *)time - ((struct wait_site *)site)->announced_at > SIGNATURE_LIFE * 5 / 4;
}

void wall_prune(wall *clock, int64_t time, bool records_were_lost)
{
    struct thread *thread;
    GHashTableIter each;

    g_hash_table_foreach_remove(clock->wait_sites, has_expired, &time);
    wakers_prune(clock->wakers, time);
    g_hash_table_iter_init(&each, clock->threads);
    while (g_hash_table_iter_next(&each, (void **)&thread, NULL)) {
        if (records_were_lost && thread->tid && proc_is_gone(thread->pid, thread->tid))
            retire(clock, thread, thread->since);
        if (thread->state == THREAD_GONE)
            g_hash_table_iter_remove(&each);
    }
}

void wall_cut(wall *clock, int64_t time, tally *next)
{
    struct thread *thread;
    struct wait_site *at;
    GHashTableIter each;

    for (g_hash_table_iter_init(&each, clock->threads);
         g_hash_table_iter_next(&each, (void **)&thread, NULL);) {
        account(clock, thread, time);
        settle(clock, thread);
        thread->runtime_at_switch = -1;
        thread->unwoken = 0;
        if (thread->site.stack != NO_SITE.stack)
            thread->site = tally_import(next, clock->in->sum, thread->site);
    }
    for (g_hash_table_iter_init(&each, clock->wait_sites);
         g_hash_table_iter_next(&each, (void **)&at, NULL);)
        at->site = tally_import(next, clock->in->sum, at->site);
    if (clock->has_brief_runs)
        profile_warn(
            tally_profile(clock->in->sum),
            "some threads run so briefly that over 4%% of their CPU time goes to context switches; "
            "their ops are charged for it, and so look too costly");
    clock->has_brief_runs = false;
    wakers_cut(clock->wakers, next);
    unsampled_settle(clock->unseen, clock->in->sum);
    parallelism_settle(clock->parallel, clock->in->sum, time);
    clock->begins = time;
}
