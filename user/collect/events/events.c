#include "collect/events/events.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/sum.h"
#include "base/text.h"
#include "capture/sampled_event.h"
#include "profile/facts.h"

#include <math.h>

#define TOLERANCE 0.02 /* between an event's count and the weights of its samples */

/* Of one event, in one tally. */
struct stretch {
    int64_t samples;
    int64_t weight;
    unsigned gaps; /* times that a CPU was found not to be counting */
};

struct event {
    const char *name;
    int column;
    sampled_event *sampled; /* NULL in a replay */
    struct stretch stretch;
    struct event_counters accounted; /* in earlier tallies */
};

struct events {
    const struct recording *in;
    char **names;
    unsigned count;
    struct event event[MAX_EVENTS];
    uint64_t accounted_missed;
};

static void destroy(void *state)
{
    struct events *all = state;

    for (unsigned i = 0; i < all->count; i++)
        sampled_event_free(all->event[i].sampled);
    g_strfreev(all->names);
    g_free(all);
}

static bool add_event(struct events *all, const char *name, GError **error)
{
    const struct recording *in = all->in;
    sampled_event *sampled = NULL;

    for (unsigned i = 0; i < all->count; i++)
        if (strcmp(all->event[i].name, name) == 0)
            return true;
    if (all->count == MAX_EVENTS)
        return fail_usage(error, "at most %d events can be sampled at once", MAX_EVENTS);
    if (in->bpf &&
        !(sampled = sampled_event_new(in->bpf, name, all->count, in->options.frequency, error)))
        return false;
    all->event[all->count++] =
        (struct event){name, tally_add_type(in->sum, name, "count"), sampled};
    return true;
}

static void *create(struct recording *in, GError **error)
{
    if (!*in->options.events)
        return NULL;
    struct events *all = g_new(struct events, 1);

    *all = (struct events){in, g_strsplit(in->options.events, ",", -1)};
    for (char **name = all->names; *name; name++) {
        if (!add_event(all, g_strstrip(*name), error)) {
            destroy(all);
            return NULL;
        }
    }
    return all;
}

static bool attach(void *state, GError **error)
{
    const struct events *all = state;

    for (unsigned i = 0; all->in->bpf && i < all->count; i++)
        if (!sampled_event_attach(all->event[i].sampled, error))
            return false;
    return true;
}

static void start(void *state, int64_t time)
{
    struct events *all = state;

    all->accounted_missed = sampled_events_missed(all->in->bpf);
    sampled_events_run(all->in->bpf, true);
}

static void stop(void *state, int64_t time)
{
    sampled_events_run(((struct events *)state)->in->bpf, false);
}

static void upkeep(void *state)
{
    struct events *all = state;

    for (unsigned i = 0; all->in->bpf && i < all->count; i++)
        all->event[i].stretch.gaps += sampled_event_refresh(all->event[i].sampled);
}

static void collect(void *state, const struct sample *sample)
{
    struct events *all = state;
    const struct sample_record *head = sample->head;

    if (head->header.kind != RECORD_EVENT)
        return;
    if (head->event >= all->count || head->weight > INT64_MAX) {
        tally_warn(sample->sum, "an event's sample came damaged, which is a fault in opscope");
        return;
    }
    struct event *event = &all->event[head->event];
    tally_add_value(sample->sum, sample->site, event->column, (int64_t)head->weight,
                    (int64_t)head->header.time);
    add_saturating(&event->stretch.weight, (int64_t)head->weight);
    event->stretch.samples++;
}

static void account_for(struct event *event, const struct event_counters *now, tally *sum)
{
    profile *p = tally_profile(sum);
    int64_t counted = (int64_t)(now->counted - event->accounted.counted);
    int64_t lost = (int64_t)(now->lost - event->accounted.lost);
    g_autofree char *counted_text = text_count(counted);
    g_autofree char *lost_text = text_count(lost);
    g_autofree char *weight_text = text_count(event->stretch.weight);

    tally_add_fact(sum, FACT_EVENT, event->name, counted);
    tally_add_fact(sum, FACT_EVENT_SAMPLES, event->name, event->stretch.samples);
    tally_add_fact(sum, FACT_EVENT_LOST, event->name, lost);
    if (lost)
        profile_warn(p, "%s of %s %s were lost: there was no room for their samples; lower -F",
                     lost_text, counted_text, event->name);
    if (fabs((double)event->stretch.weight + (double)lost - (double)counted) >
        TOLERANCE * (double)counted)
        profile_warn(
            p,
            "the samples of %s add up to %s, but %s were counted; lengthen --interval, or raise -F",
            event->name, weight_text, counted_text);
    if (event->stretch.gaps)
        profile_warn(p,
                     "%u time%s, a CPU did not count %s for up to %d "
                     "ms: it had come online, or its PMU was taken",
                     event->stretch.gaps, event->stretch.gaps == 1 ? "" : "s", event->name,
                     (int)(2 * UPKEEP_INTERVAL / MILLISECOND));
    event->stretch = (struct stretch){0};
    event->accounted = *now;
}

static void cut(void *state, int64_t time, tally *next)
{
    struct events *all = state;
    const struct recording *in = all->in;
    struct counters now = in->source->methods->counters(in->source);
    uint64_t missed = sampled_events_missed(in->bpf);
    g_autofree char *missed_text = text_count((int64_t)(missed - all->accounted_missed));

    for (unsigned i = 0; i < all->count; i++)
        account_for(&all->event[i], &now.events[i], in->sum);
    if (missed > all->accounted_missed)
        profile_warn(tally_profile(in->sum),
                     "%s tracepoint hits, of any process, were not "
                     "counted: they came while a BPF program ran",
                     missed_text);
    all->accounted_missed = missed;
}

const struct collector events_collector = {
    {create, destroy, attach, .start = start, .upkeep = upkeep, .stop = stop, .cut = cut}, collect};
