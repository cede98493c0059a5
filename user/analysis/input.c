#include "analysis/input.h"

#include "base/error.h"
#include "formats/folder.h"
#include "formats/source.h"
#include "profile/facts.h"
#include "profile/frames.h"
#include "profile/merge.h"
#include "profile/ops.h"
#include "profile/python.h"

#include <string.h>

#define BYTES_PER_OP 128

input *input_new(void)
{
    return g_new0(input, 1);
}

void input_free(input *in)
{
    if (!in)
        return;
    g_clear_pointer(&in->filter.ops, g_ptr_array_unref);
    g_clear_pointer(&in->filter.labels, g_ptr_array_unref);
    g_clear_pointer(&in->filter.threads, g_ptr_array_unref);
    g_clear_pointer(&in->filter.functions, g_ptr_array_unref);
    g_clear_pointer(&in->filter.tags, g_ptr_array_unref);
    g_clear_pointer(&in->from, g_ptr_array_unref);
    g_clear_pointer(&in->to, g_ptr_array_unref);
    g_free(in->range);
    g_free(in->filters);
    g_free(in->totals);
    g_free(in);
}

static const char *nth_or_last(const GPtrArray *list, guint index)
{
    return list ? list->pdata[MIN(index, list->len - 1)] : NULL;
}

struct time_filter input_time_filter(const input *in, guint which)
{
    return (struct time_filter){nth_or_last(in->from, which), nth_or_last(in->to, which)};
}

bool input_check(input *in, guint ranges, GError **error)
{
    if ((in->from && in->from->len > ranges) || (in->to && in->to->len > ranges))
        return fail_usage(error, "give --from and --to once each, or in 'opscope diff' once for "
                                 "each side");
    for (guint i = 0; i < ranges; i++) {
        struct time_filter filter = input_time_filter(in, i);

        if (!time_filter_check(&filter, error))
            return false;
    }
    return filter_check(&in->filter, error) && read_limit_parse(in->max_size, &in->limit, error);
}

/* Profiles as they are added up. */
struct merging {
    profile *sum;
    guint count;
    guint compacted;
};

/* Takes `next`, which is NULL if it could not be read. A failure leaves no sum. */
static bool add_file(input *in, struct merging *m, profile *next, const char *path, GError **error)
{
    g_autoptr(profile) owned = next;

    if (next && m->count++ == 0) {
        m->sum = g_steal_pointer(&owned);
        return true;
    }
    if (!next || !profile_merge(m->sum, next, in->sample, error)) {
        if (next)
            g_prefix_error(error, "%s: ", source_name(path));
        g_clear_pointer(&m->sum, profile_free);
        return false;
    }
    /* Compacting at each doubling bounds the memory and keeps the time linear. */
    if (m->sum->samples->len / 2 > m->compacted) {
        profile_compact(m->sum);
        m->compacted = m->sum->samples->len;
    }
    return true;
}

static profile *finish_merging(input *in, const struct merging *m, GError **error)
{
    g_autoptr(profile) p = m->sum;

    if (p && m->count > 1 && p->samples->len > m->compacted)
        profile_compact(p);
    /* Filters and views spell out a path of ops for each sample that refers to it. */
    if (p && profile_count_excess_ops(p) > (double)read_limit_memory(in->limit) / BYTES_PER_OP) {
        fail_too_much_memory(in->limit, error);
        return NULL;
    }
    return g_steal_pointer(&p);
}

static profile *read_whole(input *in, const GPtrArray *paths, GError **error)
{
    struct source_options options = {in->limit};
    struct merging m = {0};

    for (guint i = 0; i < paths->len; i++)
        if (!add_file(in, &m, source_read(paths->pdata[i], options, NULL, error), paths->pdata[i],
                      error))
            return NULL;
    in->start = m.sum && m.sum->times ? m.sum->times->extent.start : 0;
    return finish_merging(in, &m, error);
}

static profile *read_range(input *in, struct dated_file *files, size_t count,
                           struct time_range range, GError **error)
{
    struct source_options options = {in->limit};
    struct time_range kept = in->whole_files ? (struct time_range){0, LATEST_INSTANT} : range;
    struct merging m = {0};

    for (size_t i = 0; i < count; i++)
        if (dated_file_overlaps(&files[i], range) &&
            !add_file(in, &m, dated_file_read(&files[i], kept, options, error), files[i].path,
                      error))
            return NULL;
    return finish_merging(in, &m, error);
}

static void warn_if_wider(profile *p, struct time_range range)
{
    struct time_range read = p->times->extent;
    g_autofree char *start = instant_text(read.start, false);
    g_autofree char *end = instant_text(read.end, false);

    if (read.start < range.start || read.end > range.end)
        profile_warn(p,
                     "a file's latencies cannot be split in time, so "
                     "--from and --to were widened to whole files, "
                     "from %s to %s; a shorter --interval gives "
                     "finer ones",
                     start, end);
}

static profile *read_filtered(input *in, const GPtrArray *paths, GError **error)
{
    struct time_filter filter = input_time_filter(in, 0);
    g_autoptr(GArray) dated = dated_files_new(paths, (struct source_options){in->limit}, error);
    struct time_range range;

    if (!dated)
        return NULL;
    struct dated_file *files = &g_array_index(dated, struct dated_file, 0);
    struct time_range extent = dated_files_extent(files, dated->len);
    if (!time_filter_resolve(&filter, extent, &range, error))
        return NULL;
    in->start = extent.start;
    for (guint i = 0; i < dated->len; i++) {
        if (!dated_file_overlaps(&files[i], range))
            continue;
        g_autoptr(profile) p = read_range(in, files, dated->len, range, error);
        if (p && p->times && in->whole_files)
            warn_if_wider(p, range);
        /* A merged file may have gaps of its own. */
        if (!p || p->duration_nanos)
            return g_steal_pointer(&p);
        break;
    }
    time_filter_fail_outside(&filter, extent, error);
    return NULL;
}

static bool sum_would_overflow(const profile *p, guint type)
{
    __int128_t sum = 0;

    for (guint i = 0; i < p->samples->len; i++)
        sum += ABS((__int128_t)profile_values(p, i)[type]);
    return sum > INT64_MAX;
}

bool input_prepare_to_show(const input *in, profile *p, GError **error)
{
    for (guint i = 0; i < p->sample_types->len; i++)
        if (sum_would_overflow(p, i))
            return fail(error,
                        "the values of '%s' add up to more than 64 bits hold; use a larger unit",
                        profile_string(p, profile_sample_type(p, (int)i)->type));
    /* A few bytes can stand for many inlined frames, which a view has to spell out. */
    if (profile_count_frames(p) > (double)read_limit_memory(in->limit) / 2)
        return fail_too_much_memory(in->limit, error);
    profile_drop_frames(p);
    profile_name_frames(p);
    /* Views walk the samples many times, and would miss the cache at each one's stack. */
    profile_sort_by_stack(p);
    return true;
}

static bool check_group_key(const input *in, const profile *p, GError **error)
{
    const char *key = input_group_key(in);

    if (strcmp(key, LABEL_OP) == 0 || !p->samples->len || profile_has_label(p, key))
        return true;
    g_autofree char *keys = profile_describe_keys(p);
    return fail(error, "no sample has a label '%s' to group by; labels in the profile: %s", key,
                keys);
}

static bool apply_filters(const input *in, profile *p, bool may_empty)
{
    if (!profile_filter(p, &in->filter, may_empty))
        return false;
    if (in->only_python)
        profile_keep_python_frames(p);
    return true;
}

bool input_apply_filters(input *in, profile *p, GError **error)
{
    in->totals = g_renew(int64_t, in->totals, p->sample_types->len);
    for (guint i = 0; i < p->sample_types->len; i++)
        in->totals[i] = profile_total(p, (int)i);
    if (!check_group_key(in, p, error))
        return false;
    if (apply_filters(in, p, false))
        return true;
    g_autofree char *why = filter_explain_empty(p, &in->filter);
    return fail(error, "%s", why);
}

void input_force_filters(input *in, profile *p)
{
    apply_filters(in, p, true);
}

profile *input_load_verbatim(input *in, char **paths, int count, GError **error)
{
    if (count < 1) {
        (void)fail_usage(error, "name a profile to read, or - for standard input");
        return NULL;
    }
    g_autoptr(GPtrArray) files =
        input_check(in, 1, error) ? folder_expand(paths, count, error) : NULL;

    if (!files)
        return NULL;
    return in->from || in->to ? read_filtered(in, files, error) : read_whole(in, files, error);
}

profile *input_load_range(input *in, struct dated_file *files, size_t count,
                          struct time_range range, GError **error)
{
    g_autoptr(profile) p = read_range(in, files, count, range, error);

    return p && input_prepare_to_show(in, p, error) ? g_steal_pointer(&p) : NULL;
}

profile *input_load_unfiltered(input *in, char **paths, int count, GError **error)
{
    g_autoptr(profile) p = input_load_verbatim(in, paths, count, error);

    return p && input_prepare_to_show(in, p, error) ? g_steal_pointer(&p) : NULL;
}

profile *input_load(input *in, char **paths, int count, GError **error)
{
    g_autoptr(profile) p = input_load_unfiltered(in, paths, count, error);

    return p && input_apply_filters(in, p, error) ? g_steal_pointer(&p) : NULL;
}

int input_sample_type(const input *in, const profile *p, GError **error)
{
    int index = profile_find_sample_type(p, in->sample);
    g_autofree char *types = index < 0 ? profile_describe_types(p) : NULL;

    if (index < 0 && in->sample)
        (void)fail(error, "there is no sample type '%s'; types in the profile: %s", in->sample,
                   types);
    else if (index < 0)
        (void)fail(error, "the profile has no sample types, and so no samples; record it again");
    return index;
}

const char *input_group_key(const input *in)
{
    return in->filter.op_key ? in->filter.op_key : LABEL_OP;
}

static const char *only_entry(const GPtrArray *list)
{
    return list && list->len == 1 ? g_ptr_array_index(list, 0) : NULL;
}

const char *input_op(const input *in)
{
    return only_entry(in->filter.ops);
}

const char *input_function(const input *in)
{
    return only_entry(in->filter.functions);
}

const char *input_filters(input *in)
{
    if (!in->filters && !filter_is_empty(&in->filter)) {
        g_autofree char *others = filter_describe(&in->filter);
        in->filters = g_strjoin(" ", others, input_range(in), NULL);
    }
    return in->filters ? in->filters : input_range(in);
}

const char *input_range(input *in)
{
    if (in->range || (!in->from && !in->to))
        return in->range;
    struct time_filter first = input_time_filter(in, 0), second = input_time_filter(in, 1);
    g_autofree char *first_text = time_filter_describe(&first);
    g_autofree char *second_text = time_filter_describe(&second);

    in->range =
        g_strjoin(" ", first_text, strcmp(first_text, second_text) ? second_text : NULL, NULL);
    return in->range;
}

int64_t input_unfiltered_total(const input *in, int sample_type)
{
    return in->totals[sample_type];
}

int64_t input_skipped_time(const input *in, const profile *p)
{
    return p->times ? p->times->extent.start - in->start : 0;
}
