#include "views/summary.h"

#include "base/text.h"
#include "profile/facts.h"
#include "profile/interval.h"
#include "profile/ops.h"

#include <string.h>

#define MAX_ROWS 25
#define FIGURES_WIDTH 37

struct row {
    const char *name;
    int64_t samples;
    int64_t wall;
};

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;

    if (a->wall != b->wall)
        return a->wall < b->wall ? 1 : -1;
    return a->samples != b->samples ? (a->samples < b->samples ? 1 : -1) : strcmp(a->name, b->name);
}

static void add_row(struct row *to, struct row from)
{
    to->samples += from.samples;
    to->wall += from.wall;
}

static void append_time(GString *out, double ns)
{
    g_autofree char *time = text_duration(ns);

    g_string_append_printf(out, "%*s%s  ", 9 - text_width(time), "", time);
}

static void append_row(GString *out, const profile *p, struct row row, struct row total, int width)
{
    struct interval range = share_interval((double)row.samples, (double)total.samples);

    g_string_append_printf(out, "%6.1f%%   %5.1f - %5.1f%%  ",
                           100.0 * (double)row.samples / (double)MAX(total.samples, 1),
                           100 * range.low, 100 * range.high);
    append_time(out, (double)row.samples * (double)p->period);
    if (total.wall)
        append_time(out, (double)row.wall);
    text_append_cell(out, row.name, MAX(width - FIGURES_WIDTH - (total.wall ? 11 : 0), 16));
    while (out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append_c(out, '\n');
}

bool summary_append_ops(GString *out, const profile *p, int width)
{
    g_autofree struct row *by_name = g_new0(struct row, interner_count(p->strings));
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    string_id key = profile_find_string(p, LABEL_OP);
    int wall = profile_find_sample_type(p, "wall");
    struct row total = {0};
    struct row others = {0};

    for (guint i = 0; i < p->samples->len; i++) {
        const struct profile_label *op = profile_find_label(p, profile_sample(p, i)->labels, key);
        struct row row = {NULL, profile_values(p, i)[0], wall < 0 ? 0 : profile_values(p, i)[wall]};
        add_row(&by_name[op ? op->text : 0], row);
        add_row(&total, row);
    }
    for (string_id name = 1; name < interner_count(p->strings); name++) {
        by_name[name].name = profile_string(p, name);
        if (by_name[name].samples || by_name[name].wall)
            g_array_append_val(rows, by_name[name]);
    }
    if (rows->len == 0)
        return false;
    g_array_sort(rows, compare_rows);

    g_string_append(out, total.wall ? " of CPU     95% interval   CPU time  wall time  op\n"
                                    : "  share     95% interval   CPU time  op\n");
    for (guint i = 0; i < rows->len; i++) {
        if (i < MAX_ROWS)
            append_row(out, p, g_array_index(rows, struct row, i), total, width);
        else
            add_row(&others, g_array_index(rows, struct row, i));
    }
    if (rows->len > MAX_ROWS) {
        g_autofree char *name = g_strdup_printf("(%u more)", rows->len - MAX_ROWS);
        others.name = name;
        append_row(out, p, others, total, width);
    }
    by_name[0].name = OP_OUTSIDE;
    if (by_name[0].samples || by_name[0].wall)
        append_row(out, p, by_name[0], total, width);
    return true;
}

/* The frame that says why a stack is incomplete; "" if it has no frames, NULL if it is whole. */
static const char *incomplete_mark(const profile *p, uint32_t stack)
{
    size_t count;
    const uint32_t *locations = profile_stack(p, stack, &count);

    while (count && location_is_op(p, locations[count - 1]))
        count--;
    if (count == 0)
        return "";
    const char *root = profile_location_name(p, locations[count - 1]);
    return g_str_has_prefix(root, FRAME_INCOMPLETE_PREFIX) ? root : NULL;
}

/* Equal marks are one string of the profile. */
static void append_commonest_end(GString *out, const profile *p)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    const char *commonest = NULL;
    size_t most = 0;

    for (guint i = 0; i < p->samples->len; i++) {
        void *mark = (void *)incomplete_mark(p, profile_sample(p, i)->stack);
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, mark));

        if (!mark || !*(char *)mark)
            continue;
        count += (size_t)profile_values(p, i)[0];
        g_hash_table_insert(counts, mark, GSIZE_TO_POINTER(count));
        if (count > most) {
            most = count;
            commonest = mark;
        }
    }
    g_autofree char *shown = commonest ? text_printable(commonest) : NULL;
    if (shown)
        g_string_append_printf(out, "; the commonest other end is %s", shown);
}

static void append_whole_share(GString *out, const profile *p)
{
    int64_t total = 0;
    int64_t whole = 0;
    int64_t in_passage = 0;

    for (guint i = 0; i < p->samples->len; i++) {
        const char *mark = incomplete_mark(p, profile_sample(p, i)->stack);
        int64_t count = profile_values(p, i)[0];

        total += count;
        if (!mark)
            whole += count;
        else if (g_str_has_suffix(mark, " exec]") || g_str_has_suffix(mark, " exiting]"))
            in_passage += count;
    }
    if (total == 0)
        return;
    /* Rounded down: 100% must mean all. */
    int64_t permille = whole * 1000 / total;
    g_string_append_printf(out, "; %.1f%% of stacks whole", (double)permille / 10);
    if (in_passage > total / 100)
        g_string_append_printf(out, " (%.1f%% are in exec or exit, with no user stack)",
                               100.0 * (double)in_passage / (double)total);
    if (total - whole - in_passage > total / 20)
        append_commonest_end(out, p);
}

void summary_append_quality(GString *out, const profile *p)
{
    g_autofree char *taken = text_count(profile_fact(p, FACT_SAMPLES, "taken"));
    g_autofree char *lost = text_count(profile_fact(p, FACT_SAMPLES, "lost"));
    g_autofree char *duration = text_duration((double)p->duration_nanos);
    g_autoptr(GPtrArray) warnings = profile_warnings(p);
    double rate = profile_achieved_rate(p);

    g_string_append_printf(out, "%s sample%s taken in %s, %s lost", taken,
                           strcmp(taken, "1") ? "s" : "", duration, lost);
    if (rate > 0)
        g_string_append_printf(out, "; %.0f Hz achieved", rate);
    append_whole_share(out, p);
    g_string_append_c(out, '\n');
    for (guint i = 0; i < warnings->len; i++) {
        g_autofree char *text = text_printable(g_ptr_array_index(warnings, i));
        g_string_append_printf(out, "Warning: %s\n", text);
    }
}
