#include "profile/times.h"

#include "base/sum.h"
#include "base/text.h"
#include "profile/facts.h"

#include <string.h>

/* A merge makes times coarser before they take more bytes than this. */
#define MERGED_LIMIT (48 << 20)

GArray *timed_values_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct timed_value));
}

void profile_sample_times(const profile *p, size_t sample, int type, GArray *parts)
{
    g_array_set_size(parts, 0);
    if (p->times && type >= 0)
        time_store_get(p->times, profile_sample(p, sample)->times, type,
                       profile_values(p, sample)[type], parts);
}

void time_bins_add(const struct time_bins *bins, const GArray *parts, double *sums)
{
    for (guint i = 0; i < parts->len; i++) {
        const struct timed_value *part = &g_array_index(parts, struct timed_value, i);
        int64_t at = MAX(part->start, bins->start);

        for (size_t bin = (size_t)((at - bins->start) / bins->width);
             bin < bins->count && at < part->end; bin++) {
            int64_t end = MIN(part->end, bins->start + (int64_t)(bin + 1) * bins->width);

            sums[bin] +=
                (double)part->value * ((double)(end - at) / (double)(part->end - part->start));
            at = end;
        }
    }
}

static struct time_range overlap(struct time_range a, struct time_range b)
{
    return (struct time_range){MAX(a.start, b.start), MIN(a.end, b.end)};
}

int64_t profile_recorded_time(const profile *p, struct time_range range)
{
    int64_t sum = 0;

    for (guint i = 0; p->times && i < p->times->windows->len; i++) {
        struct time_range common =
            overlap(g_array_index(p->times->windows, struct time_range, i), range);

        if (common.end > common.start)
            add_saturating(&sum, common.end - common.start);
    }
    return sum;
}

static int64_t nearest_edge(const time_store *store, int64_t time)
{
    if (time <= store->extent.start)
        return time_store_slot_start(store, store->extent.start);
    if (time >= store->extent.end)
        return time_store_slot_start(store, store->extent.end - 1) + store->resolution;
    return time_store_slot_start(store, time + store->resolution / 2);
}

/* Returns the nearest range of whole slots, which has at least one. */
static struct time_range round_range(const profile *p, struct time_range range)
{
    struct time_range common = overlap(range, p->times->extent);
    struct time_range rounded = {nearest_edge(p->times, range.start),
                                 nearest_edge(p->times, range.end)};

    if (rounded.end <= rounded.start && common.end > common.start) {
        rounded.start =
            time_store_slot_start(p->times, common.start + (common.end - common.start) / 2);
        rounded.end = rounded.start + p->times->resolution;
    }
    return rounded;
}

/* Returns the sum of what is left. */
static int64_t cut_parts(GArray *parts, struct time_range range)
{
    int64_t sum = 0;
    guint kept = 0;

    for (guint i = 0; i < parts->len; i++) {
        struct timed_value part = g_array_index(parts, struct timed_value, i);
        struct time_range common = overlap((struct time_range){part.start, part.end}, range);
        int64_t length = part.end - part.start;

        if (common.end <= common.start)
            continue;
        int64_t value = proportion(part.value, common.end - part.start, length) -
                        proportion(part.value, common.start - part.start, length);
        g_array_index(parts, struct timed_value, kept++) =
            (struct timed_value){common.start, common.end, value};
        sum += value;
    }
    g_array_set_size(parts, kept);
    return sum;
}

static void warn_of_unplaced(profile *p, const int64_t *unplaced)
{
    for (int type = 0; type < (int)p->sample_types->len; type++) {
        if (!unplaced[type])
            continue;
        int64_t ns = unit_nanoseconds(profile_type_unit(p, type));
        g_autofree char *amount =
            ns ? text_duration((double)unplaced[type] * (double)ns) : text_count(unplaced[type]);

        profile_warn(p,
                     "%s of %s in the whole recording has no known "
                     "time, so the range leaves it out",
                     amount, profile_type_name(p, type));
    }
}

static time_store *store_within(const time_store *whole, struct time_range range)
{
    time_store *store = time_store_new(whole->resolution, whole->origin);

    for (guint i = 0; i < whole->windows->len; i++) {
        struct time_range common =
            overlap(g_array_index(whole->windows, struct time_range, i), range);

        if (common.end > common.start)
            time_store_add_window(store, common);
    }
    if (!store->windows->len) {
        int64_t edge = CLAMP(range.start, whole->extent.start, whole->extent.end);
        time_store_add_window(store, (struct time_range){edge, edge});
    }
    return store;
}

void profile_cut(profile *p, struct time_range range)
{
    if (range.start <= p->times->extent.start && range.end >= p->times->extent.end)
        return;
    range = round_range(p, range);
    time_store *store = store_within(p->times, range);
    guint types = p->sample_types->len;
    g_autoptr(GPtrArray) parts = profile_parts_new(p);
    g_autofree int64_t *unplaced = g_new0(int64_t, types);
    guint kept = 0;

    for (guint i = 0; store->extent.start < store->extent.end && i < p->samples->len; i++) {
        bool stays = false;

        for (int type = 0; type < (int)types; type++) {
            GArray *of_type = parts->pdata[type];

            profile_sample_times(p, i, type, of_type);
            if (!of_type->len)
                add_saturating(&unplaced[type], profile_values(p, i)[type]);
            stays |= (profile_values(p, kept)[type] = cut_parts(of_type, range)) != 0;
        }
        if (!stays)
            continue;
        *profile_sample(p, kept) = *profile_sample(p, i);
        profile_sample(p, kept++)->times = time_store_add(store, (GArray **)parts->pdata, types);
    }
    g_array_set_size(p->samples, kept);
    g_array_set_size(p->values, kept * types);
    time_store_free(p->times);
    p->times = store;
    p->time_nanos = store->extent.start;
    p->duration_nanos = profile_recorded_time(p, range);
    profile_drop_untimed_facts(p);
    warn_of_unplaced(p, unplaced);
}

void profile_drop_times(profile *p)
{
    for (guint i = 0; p->times && i < p->samples->len; i++)
        profile_sample(p, i)->times = NO_TIMES;
    g_clear_pointer(&p->times, time_store_free);
}

void profile_note_resolution(profile *p)
{
    if (!p->times || p->times->resolution <= USUAL_RESOLUTION)
        return;
    g_autofree char *length = text_duration((double)p->times->resolution);
    profile_warn(p,
                 "times were coarsened to %s, to limit their memory; "
                 "a shorter recording or range keeps them finer",
                 length);
}

static void coarsen(profile *p, int64_t resolution)
{
    time_store *store = time_store_new_like(p->times, resolution);
    g_autoptr(GPtrArray) parts = profile_parts_new(p);

    for (guint i = 0; i < p->samples->len; i++) {
        for (guint type = 0; type < parts->len; type++)
            profile_sample_times(p, i, (int)type, parts->pdata[type]);
        profile_sample(p, i)->times = time_store_add(store, (GArray **)parts->pdata, parts->len);
    }
    time_store_free(p->times);
    p->times = store;
}

/* Coarser slots cannot save the few bytes that each sample takes however long a slot is. */
static bool is_too_large(const profile *p, size_t limit)
{
    return p->times->entries->len > limit + (size_t)p->samples->len * 8 &&
           p->times->resolution <
               MIN(p->times->extent.end - p->times->extent.start, COARSEST_RESOLUTION);
}

void profile_prepare_times(profile *into, const profile *from)
{
    if (from->times && !into->samples->len && !into->duration_nanos) {
        profile_drop_times(into);
        into->times = time_store_new_like(from->times, from->times->resolution);
        return;
    }
    if (!into->times || !from->times) {
        if (from->samples->len || from->duration_nanos)
            profile_drop_times(into);
        return;
    }
    if (from->times->resolution > into->times->resolution)
        coarsen(into, from->times->resolution);
    if (is_too_large(into, MERGED_LIMIT)) {
        int64_t before = into->times->resolution;

        while (is_too_large(into, MERGED_LIMIT / 2))
            coarsen(into, resolution_after(into->times->resolution));
        if (into->times->resolution > before)
            profile_note_resolution(into);
    }
    for (guint i = 0; i < from->times->windows->len; i++)
        time_store_add_window(into->times,
                              g_array_index(from->times->windows, struct time_range, i));
}

void profile_import_times(profile *into, size_t sample, const profile *from, size_t from_sample,
                          const int *source)
{
    if (!into->times || !from->times)
        return;
    g_autoptr(GPtrArray) parts = profile_parts_new(into);
    /*
     * The times move by at most half a slot, so that each slot of `from` lies within one of ours.
     */
    int64_t origin = into->times->origin;
    int64_t shift =
        origin - time_store_slot_start(from->times, origin + from->times->resolution / 2);

    for (guint type = 0; type < parts->len; type++) {
        GArray *of_type = parts->pdata[type];

        profile_sample_times(from, from_sample, source[type], of_type);
        for (guint i = 0; i < of_type->len; i++) {
            g_array_index(of_type, struct timed_value, i).start += shift;
            g_array_index(of_type, struct timed_value, i).end += shift;
        }
    }
    profile_sample(into, sample)->times =
        time_store_add(into->times, (GArray **)parts->pdata, parts->len);
}
