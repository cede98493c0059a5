#include "profile/merge.h"

#include "base/error.h"
#include "base/sum.h"
#include "profile/facts.h"
#include "profile/frame_copier.h"
#include "profile/times.h"

#include <string.h>

#define MOST_TYPES_SHOWN 12

/*
 * Says which column of each profile goes into a column of the result. The factors convert
 * fractional weights to a common unit.
 */
struct column {
    int own, other;
    int64_t own_factor, other_factor;
};

/* The arrays map each index in `from` to the one in `into`. */
typedef struct merger {
    profile *into;
    const profile *from;
    frame_copier frames;
    uint32_t *strings, *stacks, *label_sets;
} merger;

static void clear_merger(merger *m)
{
    g_free(m->strings);
    frame_copier_clear(&m->frames);
    g_free(m->stacks);
    g_free(m->label_sets);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(merger, clear_merger)

char *profile_describe_types(const profile *p)
{
    GString *text = g_string_new(p->sample_types->len ? "" : "none");

    for (int i = 0; i < (int)MIN(p->sample_types->len, MOST_TYPES_SHOWN); i++)
        g_string_append_printf(text, "%s%s/%s", i ? ", " : "", profile_type_name(p, i),
                               profile_type_unit(p, i));
    return g_string_free(
        g_string_append(text, p->sample_types->len > MOST_TYPES_SHOWN ? ", ..." : ""), FALSE);
}

/* Whether it has one sample type of plain numbers, as folded stacks have. */
static bool has_plain_weights(const profile *p)
{
    return p->sample_types->len == 1 && (strcmp(profile_type_unit(p, 0), "count") == 0 ||
                                         unit_divisor(profile_type_unit(p, 0)) > 1);
}

static bool is_weight(const profile *p)
{
    return has_plain_weights(p) && strcmp(profile_type_name(p, 0), TYPE_WEIGHT) == 0;
}

static bool is_same_type(const profile *a, int in_a, const profile *b, int in_b)
{
    return in_b >= 0 && in_b < (int)b->sample_types->len &&
           strcmp(profile_type_name(a, in_a), profile_type_name(b, in_b)) == 0 &&
           strcmp(profile_type_unit(a, in_a), profile_type_unit(b, in_b)) == 0;
}

static GArray *common_columns(const profile *into, const profile *from)
{
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(struct column));

    if (has_plain_weights(into) && has_plain_weights(from)) {
        int64_t own = unit_divisor(profile_type_unit(into, 0)),
                other = unit_divisor(profile_type_unit(from, 0));
        struct column scaled = {0, 0, MAX(own, other) / own, MAX(own, other) / other};
        if (own != other || is_weight(into) || is_weight(from))
            return g_array_append_val(columns, scaled);
    }
    for (int i = 0; i < (int)into->sample_types->len; i++) {
        struct column column = {i, i, 1, 1};

        if (!is_same_type(into, i, from, i))
            column.other = profile_find_sample_type(from, profile_type_name(into, i));
        if (is_same_type(into, i, from, column.other))
            g_array_append_val(columns, column);
    }
    return columns;
}

static bool can_scale(const profile *p, int column, int64_t factor)
{
    int64_t product;

    for (guint i = 0; factor > 1 && i < p->samples->len; i++)
        if (__builtin_mul_overflow(profile_values(p, i)[column], factor, &product))
            return false;
    return true;
}

static bool check_columns(const profile *into, const profile *from, const GArray *columns,
                          const char *needed, GError **error)
{
    bool is_enough =
        columns->len == into->sample_types->len && columns->len == from->sample_types->len;

    for (guint i = 0; i < columns->len; i++) {
        const struct column *column = &g_array_index(columns, struct column, i);

        is_enough |= g_strcmp0(profile_type_name(into, column->own), needed) == 0;
        if (!can_scale(into, column->own, column->own_factor) ||
            !can_scale(from, column->other, column->other_factor))
            return fail(error, "its weights and those of the earlier files differ too much in size "
                               "to be added up; round the fractions");
    }
    if (is_enough)
        return true;
    g_autofree char *own = profile_describe_types(into);
    g_autofree char *other = profile_describe_types(from);
    return fail(error, "its sample types (%s) are not those of the files before it (%s); %s", other,
                own,
                columns->len ? "name one that they share with --sample"
                             : "only profiles of one kind can be merged");
}

static void reshape(merger *m, const GArray *columns)
{
    profile *p = m->into;

    if (columns->len == p->sample_types->len &&
        (columns->len == 0 || g_array_index(columns, struct column, 0).own_factor == 1))
        return;
    g_autofree int *source = g_new(int, columns->len);
    for (guint i = 0; i < columns->len; i++)
        source[i] = g_array_index(columns, struct column, i).own;
    profile_keep_sample_types(p, source, columns->len);
    for (guint i = 0; i < columns->len; i++) {
        const struct column *column = &g_array_index(columns, struct column, i);
        const struct value_type *other = profile_sample_type(m->from, column->other);

        if (column->own_factor == 1)
            continue;
        for (guint sample = 0; sample < p->samples->len; sample++)
            profile_values(p, sample)[i] *= column->own_factor;
        *profile_sample_type(p, (int)i) =
            (struct value_type){m->strings[other->type], m->strings[other->unit]};
    }
    p->default_sample_type = profile_sample_type(p, profile_find_sample_type(p, NULL))->type;
}

static void merge_strings(merger *m)
{
    m->strings = g_new(uint32_t, interner_count(m->from->strings));
    for (uint32_t i = 0; i < interner_count(m->from->strings); i++) {
        size_t size;
        const char *text = interner_get(m->from->strings, i, &size);
        m->strings[i] = interner_add(m->into->strings, text, size);
    }
}

/* Two mappings count as the same if they differ only in where they were loaded. */
static uint32_t mapping_key(interner *keys, struct profile_mapping mapping)
{
    if (mapping.filename || mapping.build_id) {
        mapping.limit -= mapping.start;
        mapping.start = 0;
    }
    return interner_add(keys, &mapping, sizeof mapping);
}

static void merge_mappings(merger *m)
{
    g_autoptr(interner) keys = interner_new();
    g_autoptr(GArray) by_key = g_array_new(FALSE, FALSE, sizeof(uint32_t));

    for (uint32_t i = 0; i < m->into->mappings->len; i++)
        if (mapping_key(keys, *profile_mapping(m->into, i)) == by_key->len)
            g_array_append_val(by_key, i);
    for (uint32_t i = 0; i < m->from->mappings->len; i++) {
        struct profile_mapping mapping = *profile_mapping(m->from, i);

        mapping.filename = m->strings[mapping.filename];
        mapping.build_id = m->strings[mapping.build_id];
        uint32_t key = mapping_key(keys, mapping);
        if (key == by_key->len)
            g_array_append_vals(by_key, &(uint32_t){profile_add_mapping(m->into, &mapping)}, 1);
        m->frames.mappings[i] = g_array_index(by_key, uint32_t, key) + 1;
    }
}

static void merge_stacks(merger *m)
{
    m->stacks = g_new(uint32_t, interner_count(m->from->stacks));
    for (uint32_t i = 0; i < interner_count(m->from->stacks); i++) {
        size_t count;
        const uint32_t *original = profile_stack(m->from, i, &count);
        g_autofree uint32_t *copy = g_new(uint32_t, count);

        for (size_t frame = 0; frame < count; frame++)
            copy[frame] = frame_copier_location(&m->frames, original[frame]);
        m->stacks[i] = profile_add_stack(m->into, copy, count);
    }
}

static void merge_label_sets(merger *m)
{
    m->label_sets = g_new(uint32_t, interner_count(m->from->label_sets));
    for (uint32_t i = 0; i < interner_count(m->from->label_sets); i++) {
        size_t count;
        const struct profile_label *original = profile_labels(m->from, i, &count);
        g_autofree struct profile_label *copy = g_new(struct profile_label, count);

        for (size_t j = 0; j < count; j++)
            copy[j] =
                (struct profile_label){m->strings[original[j].key], m->strings[original[j].text],
                                       original[j].number, m->strings[original[j].unit]};
        m->label_sets[i] = profile_add_labels(m->into, copy, count);
    }
}

static void merge_samples(merger *m, const GArray *columns)
{
    g_autofree int *source = g_new(int, columns->len);

    for (guint i = 0; i < columns->len; i++)
        source[i] = g_array_index(columns, struct column, i).other;
    profile_prepare_times(m->into, m->from);
    for (guint sample = 0; sample < m->from->samples->len; sample++) {
        const struct profile_sample *original = profile_sample(m->from, sample);
        int64_t *values = profile_add_sample(m->into, m->stacks[original->stack],
                                             m->label_sets[original->labels]);

        for (guint i = 0; i < columns->len; i++) {
            const struct column *column = &g_array_index(columns, struct column, i);
            values[i] = profile_values(m->from, sample)[column->other] * column->other_factor;
        }
        profile_import_times(m->into, m->into->samples->len - 1, m->from, sample, source);
    }
}

/* Our own comments count things, so each is kept. Others' are kept once, as pprof does. */
static void merge_comments(merger *m)
{
    g_autofree bool *is_there = g_new0(bool, interner_count(m->into->strings));

    for (guint i = 0; i < m->into->comments->len; i++)
        is_there[g_array_index(m->into->comments, string_id, i)] = true;
    for (guint i = 0; i < m->from->comments->len; i++) {
        string_id comment = m->strings[g_array_index(m->from->comments, string_id, i)];
        const char *text = profile_comment(m->from, i);

        if (is_there[comment] && comment_is_fact(text))
            profile_repeat_fact(m->into, text);
        else if (!is_there[comment] || g_str_has_prefix(text, "opscope"))
            g_array_append_val(m->into->comments, comment);
    }
}

static void merge_header(merger *m)
{
    profile *into = m->into;
    const profile *from = m->from;

    if (into->period && from->period && into->period != from->period)
        profile_warn(into, "profiles with different sampling periods were merged, so one sample "
                           "does not always stand for the same amount");
    into->period = MAX(into->period, from->period);
    if (!into->period_type.type)
        into->period_type = (struct value_type){m->strings[from->period_type.type],
                                                m->strings[from->period_type.unit]};
    if (from->time_nanos && (!into->time_nanos || from->time_nanos < into->time_nanos))
        into->time_nanos = from->time_nanos;
    add_saturating(&into->duration_nanos, from->duration_nanos);
}

bool profile_merge(profile *into, const profile *from, const char *needed, GError **error)
{
    g_autoptr(GArray) columns = common_columns(into, from);
    g_auto(merger) m = {into, from, frame_copier_start(from, into, SIZE_MAX)};

    if (!check_columns(into, from, columns, needed, error))
        return false;
    merge_strings(&m);
    reshape(&m, columns);
    if (is_weight(from))
        into->default_sample_type = profile_sample_type(into, 0)->type =
            profile_add_string(into, TYPE_WEIGHT);
    merge_mappings(&m);
    for (uint32_t i = 0; i < interner_count(from->functions); i++)
        frame_copier_function(&m.frames, i);
    for (uint32_t i = 0; i < interner_count(from->locations); i++)
        frame_copier_location(&m.frames, i);
    merge_stacks(&m);
    merge_label_sets(&m);
    merge_samples(&m, columns);
    merge_comments(&m);
    merge_header(&m);
    return true;
}
