#include "collect/wall/wall.h"

#include "base/error.h"
#include "capture/preempt.h"
#include "collect/wall/threads.h"
#include "pipeline/pipeline.h"
#include "profile/facts.h"
#include "registers.h"

#include <errno.h>
#include <string.h>

#define THREAD_ITERATOR "wall_threads"

/*
 * The last is needed only for a cgroup. The end of a timer is attached before its start, so that no
 * CPU stays marked as running a timer.
 */
static const char *const tracepoints[] = {
    "waker_hrtimer_end", "waker_hrtimer", "waker_timer_end", "waker_timer", "waker_waking",
    "wall_switch",       "wall_wake",     "wall_new",        "wall_exec",   "wall_leave"};

struct wall_time {
    const struct recording *in;
    wall *clock;
    size_t tracepoint_count;
    uint64_t lost_switches; /* at the last pruning */
    bool is_blind_to_wakers;
};

static void *create(struct recording *in, GError **error)
{
    struct wall_time made = {in, NULL, G_N_ELEMENTS(tracepoints) - !in->options.cgroup};
    struct preempt_layout layout = {0};

    if (!in->options.wall)
        return NULL;
    for (size_t i = 0; i < made.tracepoint_count; i++)
        programs_want(in->bpf, tracepoints[i]);
    programs_want(in->bpf, THREAD_ITERATOR);
    programs_size_map(in->bpf, "announced", ANNOUNCED_SITES);
    programs_size_map(in->bpf, "waker_notes", WAKER_NOTES);
    made.is_blind_to_wakers = in->bpf && !preempt_layout_find(&layout);
    programs_set_constant(in->bpf, "preempt_layout", &layout, sizeof layout);
    made.clock = wall_new(in);
    return g_memdup2(&made, sizeof made);
}

static void destroy(void *state)
{
    wall_free(((struct wall_time *)state)->clock);
    g_free(state);
}

/* The targets' threads as they are now. Free the result with g_free(); NULL on failure. */
static struct thread_record *list_threads(const struct recording *in, size_t *count)
{
    g_autoptr(GBytes) listed = in->source->methods->iterate(in->source, THREAD_ITERATOR);

    *count = listed ? g_bytes_get_size(listed) / sizeof(struct thread_record) : 0;
    if (*count == 0)
        return listed ? g_new(struct thread_record, 1) : NULL;
    return g_memdup2(g_bytes_get_data(listed, NULL), g_bytes_get_size(listed));
}

/*
 * Gives BPF the unwind tables for the places where threads wait now. Thousands of them may wake at
 * once, and copies of all their stacks would fill the ring buffer.
 */
static void publish_wait_sites(const struct recording *in)
{
    size_t count;
    g_autofree struct thread_record *threads = list_threads(in, &count);
    g_autoptr(tally) discarded = tally_new(in->period, true);
    g_autoptr(interner) places = interner_new();
    struct tally_site site;

    for (const struct thread_record *thread = threads; count--; thread++) {
        uint64_t place[] = {thread->sample.pid, thread->pc,
                            thread->sample.thread_pointer - thread->registers[REG_SP]};
        uint32_t known = interner_count(places);

        if (thread->state != THREAD_RUNNING && interner_add(places, place, sizeof place) == known)
            pipeline_locate(in->pipeline, thread, discarded, &site);
    }
}

/* This comes after the enrichers have attached, or a long wait could begin with its op unknown. */
static bool attach(void *state, GError **error)
{
    const struct wall_time *wall_time = state;
    bool is_attached = programs_attach(wall_time->in->bpf, THREAD_ITERATOR);

    if (is_attached)
        publish_wait_sites(wall_time->in);
    for (size_t i = 0; is_attached && i < wall_time->tracepoint_count; i++)
        is_attached = programs_attach(wall_time->in->bpf, tracepoints[i]);
    return is_attached || fail(error, "cannot attach to the scheduler: %s; record without --wall",
                               g_strerror(errno));
}

/*
 * A thread that runs while its memory is being read gives a wrong site. But its switch has been
 * reported by then, and no time counts until all have been read, so that site never gets any.
 */
static void find_threads(void *state)
{
    const struct wall_time *wall_time = state;
    const struct recording *in = wall_time->in;
    size_t count;
    g_autofree struct thread_record *threads = list_threads(in, &count);

    if (!threads)
        profile_warn(tally_profile(in->sum),
                     "the threads could not be listed, so each counts only from when it first ran");
    for (size_t i = 0; i < count; i++) {
        const struct thread_record *thread = &threads[i];
        struct tally_site site;

        if (i % 64 == 0)
            in->source->methods->drain(in->source);
        if (thread->state >= THREAD_GONE || (int64_t)thread->sample.header.time < 0 ||
            wall_knows(wall_time->clock, thread->sample.thread))
            continue;
        bool has_site = thread->state != THREAD_RUNNING &&
                        pipeline_locate(in->pipeline, thread, in->sum, &site);
        wall_add_thread(wall_time->clock, thread, has_site ? &site : NULL);
    }
}

static void start(void *state, int64_t time)
{
    wall_begin(((struct wall_time *)state)->clock, time);
}

static bool is_duration(uint64_t ns)
{
    return ns <= INT64_MAX / 4;
}

static bool is_sound(const struct switch_record *record)
{
    return record->out_state <= THREAD_GONE && is_duration(record->out_runtime) &&
           is_duration(record->out_queued) && is_duration(record->in_runtime);
}

static bool take_record(void *state, const struct record_header *record, size_t size)
{
    wall *clock = ((struct wall_time *)state)->clock;
    const void *whole = record;
    struct switch_record full = {0};
    bool is_switch = record->kind == RECORD_SWITCH &&
                     (size == sizeof full || size == offsetof(struct switch_record, out_numbers));

    if (is_switch && is_sound(memcpy(&full, record, size)))
        wall_take_switch(clock, &full);
    else if (record->kind == RECORD_WAKE && size == sizeof(struct wake_record))
        wall_take_wake(clock, whole);
    else
        return false;
    return true;
}

static void collect(void *state, const struct sample *sample)
{
    wall *clock = ((struct wall_time *)state)->clock;

    if (sample->head->header.kind == RECORD_WAIT_SITE)
        wall_take_wait_site(clock, sample->head, sample->site);
    else if (sample->head->header.kind == RECORD_WAKER)
        wall_take_waker(clock, sample->head, sample->site);
    else if (sample->head->header.kind == RECORD_SAMPLE)
        wall_take_tick(clock, sample->head, sample->site);
}

static void prune(struct wall_time *wall_time)
{
    record_source *source = wall_time->in->source;
    uint64_t lost = source->methods->counters(source).lost_switches;

    wall_prune(wall_time->clock, source->state.time, lost > wall_time->lost_switches);
    wall_time->lost_switches = lost;
}

static void upkeep(void *state)
{
    if (!((struct wall_time *)state)->in->source->state.is_behind)
        prune(state);
}

static void stop(void *state, int64_t time)
{
    const struct wall_time *wall_time = state;

    wall_end(wall_time->clock, time);
    for (size_t i = wall_time->tracepoint_count; i-- > 0;)
        programs_detach(wall_time->in->bpf, tracepoints[i]);
}

static void cut(void *state, int64_t time, tally *next)
{
    const struct wall_time *wall_time = state;

    prune(state);
    wall_cut(wall_time->clock, time, next);
    if (wall_time->is_blind_to_wakers)
        profile_warn(tally_profile(wall_time->in->sum),
                     "waits have no wakers: this kernel does not let opscope tell an "
                     "interrupt from the thread that it interrupts");
}

const struct collector wall_collector = {{create, destroy, attach, find_threads, start,
                                          .record = take_record, .upkeep = upkeep, .stop = stop,
                                          .cut = cut},
                                         collect};
