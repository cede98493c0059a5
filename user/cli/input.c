#include "cli/input.h"

#include "formats/source.h"
#include "profile/filter.h"
#include "profile/frames.h"
#include "profile/merge.h"
#include "profile/ops.h"

#include <string.h>

#define LARGEST_LIMIT ((size_t)4 << 30)
#define BYTES_PER_OP 128

struct input {
    struct filter filter;
    const char *sample;
    const char *max_size;
    struct cli_option *options;
    size_t limit;
    char *filters;
    int64_t *totals;
};

input *input_new(void)
{
    input *in = g_new0(input, 1);
    const struct cli_option options[] = {
        {"op", 0, "NAME", "only samples inside this op", .list = &in->filter.ops},
        {"label", 0, "KEY=VALUE", "only samples with this label", .list = &in->filter.labels},
        {"thread", 0, "NAME|TID", "only samples of this thread", .list = &in->filter.threads},
        {"function", 0, "NAME", "only samples with this function in their stack",
         .list = &in->filter.functions},
        {"sample", 0, "TYPE", "the sample type, such as cpu, wall or alloc_space",
         .text = &in->sample},
        {"by", 0, "KEY", "group by this label instead of by op", .text = &in->filter.op_key},
        {"max-size", 0, "SIZE", INPUT_MAX_SIZE_HELP, .text = &in->max_size},
        {NULL},
    };

    in->options = g_memdup2(options, sizeof options);
    return in;
}

void input_free(input *in)
{
    if (!in)
        return;
    for (struct cli_option *option = in->options; option->name; option++)
        if (option->list)
            g_clear_pointer(option->list, g_ptr_array_unref);
    g_free(in->options);
    g_free(in->filters);
    g_free(in->totals);
    g_free(in);
}

const struct cli_option *input_options(input *in)
{
    return in->options;
}

bool input_parse_limit(const char *text, size_t *limit, GError **error)
{
    static const char prefixes[] = "KMG";
    char *unit;

    *limit = DEFAULT_READ_LIMIT;
    if (!text)
        return true;
    double size = g_ascii_strtod(text, &unit);
    bool is_number = unit == text + strspn(text, G_CSET_DIGITS ".");
    const char *prefix = *unit ? strchr(prefixes, g_ascii_toupper(*unit)) : NULL;

    if (prefix) {
        size *= (double)((size_t)1024 << 10 * (prefix - prefixes));
        unit += 1 + (g_ascii_tolower(unit[1]) == 'i');
    }
    unit += g_ascii_toupper(*unit) == 'B';
    if (!is_number || *unit || size < 1 || size > (double)LARGEST_LIMIT)
        return fail_usage(error, "--max-size cannot be '%s'; give a size up to 4G, such as 512M",
                          text);
    *limit = (size_t)size;
    return true;
}

static bool check_options(input *in, GError **error)
{
    for (guint i = 0; in->filter.labels && i < in->filter.labels->len; i++) {
        const char *label = g_ptr_array_index(in->filter.labels, i);

        if (!strchr(label, '=') || *label == '=')
            return fail_usage(error, "--label cannot be '%s'; give KEY=VALUE", label);
    }
    return input_parse_limit(in->max_size, &in->limit, error);
}

static profile *read_and_merge(input *in, char **paths, int count, GError **error)
{
    struct source_options options = {in->limit};
    g_autoptr(profile) merged = source_read(paths[0], options, NULL, error);
    guint compacted = 0;

    for (int i = 1; merged && i < count; i++) {
        g_autoptr(profile) next = source_read(paths[i], options, NULL, error);

        if (!next)
            return NULL;
        if (!profile_merge(merged, next, in->sample, error)) {
            g_prefix_error(error, "%s: ", source_name(paths[i]));
            return NULL;
        }
        /* Often enough to bound the memory, and seldom enough to keep the time linear. */
        if (i == count - 1 || merged->samples->len / 2 > compacted) {
            profile_compact(merged);
            compacted = merged->samples->len;
        }
    }
    return g_steal_pointer(&merged);
}

static bool sum_would_overflow(const profile *p, guint type)
{
    __int128_t sum = 0;

    for (guint i = 0; i < p->samples->len; i++)
        sum += ABS((__int128_t)profile_values(p, i)[type]);
    return sum > INT64_MAX;
}

bool input_prepare_to_show(input *in, profile *p, GError **error)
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

static bool check_group_key(input *in, const profile *p, GError **error)
{
    const char *key = input_group_key(in);

    if (strcmp(key, LABEL_OP) == 0 || !p->samples->len || profile_has_label(p, key))
        return true;
    g_autofree char *keys = profile_describe_keys(p);
    return fail(error, "no sample has a label '%s' to group by; labels in the profile: %s", key,
                keys);
}

bool input_apply_filters(input *in, profile *p, GError **error)
{
    in->totals = g_renew(int64_t, in->totals, p->sample_types->len);
    for (guint i = 0; i < p->sample_types->len; i++)
        in->totals[i] = profile_total(p, (int)i);
    if (!check_group_key(in, p, error))
        return false;
    if (profile_filter(p, &in->filter, false))
        return true;
    g_autofree char *why = filter_explain_empty(p, &in->filter);
    return fail(error, "%s", why);
}

void input_force_filters(input *in, profile *p)
{
    profile_filter(p, &in->filter, true);
}

profile *input_load_verbatim(input *in, char **paths, int count, GError **error)
{
    if (count < 1) {
        (void)fail_usage(error, "name a profile to read, or - for standard input");
        return NULL;
    }
    g_autoptr(profile) p =
        check_options(in, error) ? read_and_merge(in, paths, count, error) : NULL;

    /* Filters and views spell out a path of ops for each sample that refers to it. */
    if (p && profile_count_excess_ops(p) > (double)read_limit_memory(in->limit) / BYTES_PER_OP) {
        fail_too_much_memory(in->limit, error);
        return NULL;
    }
    return g_steal_pointer(&p);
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

int input_sample_type(input *in, const profile *p, GError **error)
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

const char *input_group_key(input *in)
{
    return in->filter.op_key ? in->filter.op_key : LABEL_OP;
}

static const char *only_entry(const GPtrArray *list)
{
    return list && list->len == 1 ? g_ptr_array_index(list, 0) : NULL;
}

const char *input_op(input *in)
{
    return only_entry(in->filter.ops);
}

const char *input_function(input *in)
{
    return only_entry(in->filter.functions);
}

const char *input_sample_name(input *in)
{
    return in->sample;
}

const char *input_filters(input *in)
{
    if (!in->filters && !filter_is_empty(&in->filter))
        in->filters = filter_describe(&in->filter);
    return in->filters;
}

int64_t input_unfiltered_total(input *in, int sample_type)
{
    return in->totals[sample_type];
}
