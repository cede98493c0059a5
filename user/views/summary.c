#include "views/summary.h"

#include "analysis/advice.h"
#include "analysis/events.h"
#include "analysis/overview.h"
#include "analysis/telling_label.h"
#include "base/text.h"
#include "profile/facts.h"
#include "profile/identity.h"
#include "profile/interval.h"
#include "profile/ops.h"
#include "views/alike_names.h"

#include <string.h>

#define MAX_ROWS 25
#define FIGURES_WIDTH 37

static void append_time(GString *out, double ns)
{
    g_autofree char *time = text_duration(ns);

    g_string_append_printf(out, "%*s%s  ", 9 - text_width(time), "", time);
}

static void append_row(GString *out, struct op_time row, struct op_time total, int name_width)
{
    double share = (double)row.cpu / (double)MAX(total.cpu, 1);
    struct interval range = share_interval(share * (double)total.samples, (double)total.samples);

    g_string_append_printf(out, "%6.1f%%   %5.1f - %5.1f%%  ", 100 * share, 100 * range.low,
                           100 * range.high);
    append_time(out, (double)row.cpu);
    if (total.wall)
        append_time(out, (double)row.wall);
    text_append_cell(out, row.name, name_width);
    while (out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append_c(out, '\n');
}

static bool append_table(GString *out, const profile *p, const char *key, int width)
{
    struct op_time total, outside;
    g_autoptr(GArray) rows = overview_ops(p, key, &total, &outside);
    g_autofree char *title = text_printable(key);
    g_autofree char *without = g_strdup_printf("(no %s)", key);
    struct op_time others = {0};

    if (rows->len == 0)
        return false;
    g_string_append_printf(out, "%s  %s\n",
                           total.wall ? " of CPU     95% interval   CPU time  wall time"
                                      : "  share     95% interval   CPU time",
                           title);
    if (strcmp(key, LABEL_OP) != 0)
        outside.name = without;
    int name_width = MAX(width - FIGURES_WIDTH - (total.wall ? 11 : 0), 16);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < MIN(rows->len, MAX_ROWS); i++)
        g_ptr_array_add(names, text_printable(g_array_index(rows, struct op_time, i).name));
    alike_names_shorten(names, name_width);
    for (guint i = 0; i < rows->len; i++) {
        struct op_time row = g_array_index(rows, struct op_time, i);

        if (i < MAX_ROWS) {
            row.name = names->pdata[i];
            append_row(out, row, total, name_width);
        } else {
            op_time_add(&others, row);
        }
    }
    if (rows->len > MAX_ROWS) {
        g_autofree char *name = g_strdup_printf("(%u more)", rows->len - MAX_ROWS);
        others.name = name;
        append_row(out, others, total, name_width);
    }
    if (outside.samples || outside.wall)
        append_row(out, outside, total, name_width);
    return true;
}

bool summary_append_ops(GString *out, const profile *p, int width)
{
    if (append_table(out, p, LABEL_OP, width))
        return true;
    const char *key = telling_label(p, NULL);
    if (!key || !append_table(out, p, key, width))
        return false;
    g_autofree char *printable = text_printable(key);
    g_autofree char *word = text_shell_word(printable);
    g_string_append_printf(
        out,
        "No ops, so this is grouped by the most informative label; --op-label %s makes it "
        "the op.\n",
        word);
    return true;
}

void summary_append_services(GString *out, const profile *p, int width)
{
    if (profile_has_services(p) && append_table(out, p, LABEL_SERVICE, width))
        g_string_append_c(out, '\n');
}

static void append_whole_share(GString *out, const profile *p)
{
    struct stack_ends ends = overview_stack_ends(p);

    if (ends.total == 0)
        return;
    /* Rounded down: 100% must mean all. */
    int64_t permille = ends.whole * 1000 / ends.total;
    g_string_append_printf(out, "; %.1f%% of stacks whole", (double)permille / 10);
    if (ends.in_exec_or_exit > ends.total / 100)
        g_string_append_printf(out, " (%.1f%% are in exec or exit, with no user stack)",
                               100.0 * (double)ends.in_exec_or_exit / (double)ends.total);
    if (ends.commonest && ends.total - ends.whole - ends.in_exec_or_exit > ends.total / 20) {
        g_autofree char *shown = text_printable(ends.commonest);
        g_string_append_printf(out, "; the others most often end in %s", shown);
    }
}

static void append_events(GString *out, const profile *p)
{
    g_autoptr(GArray) events = events_by_op(p, LABEL_OP, NULL);

    for (guint i = 0; events && i < events->len; i++) {
        const struct event_figures *event = &g_array_index(events, struct event_figures, i);
        const struct op_events *top = event->ops->len ? (void *)event->ops->data : NULL;
        g_autofree char *name = text_printable(event->measure.type);
        g_autofree char *counted = text_count(event->counted);
        g_autofree char *samples = text_count(event->samples);
        g_autofree char *op = top && top->name ? text_printable(top->name) : NULL;

        g_string_append_printf(out, "%s: %s counted, %s sampled", name, counted, samples);
        if (op)
            g_string_append_printf(out, "; %.1f%% in %s",
                                   100 * measure_share(&event->measure, top->total), op);
        g_string_append_c(out, '\n');
    }
}

static void append_probes(GString *out, const profile *p)
{
    g_autoptr(GArray) probes = profile_facts(p, FACT_PROBE_HITS);
    double cpu = (double)profile_fact(p, FACT_SAMPLES, "taken") * (double)p->period;

    for (guint i = 0; i < probes->len; i++) {
        const struct fact *probe = &g_array_index(probes, struct fact, i);
        double cost = (double)profile_fact(p, FACT_PROBE_COST, probe->name);
        g_autofree char *name = text_printable(probe->name);
        g_autofree char *hits = text_count(probe->value);
        g_autofree char *time = text_duration(cost);

        g_string_append_printf(out, "Probes on %s: %s hits cost about %s", name, hits, time);
        if (cost < cpu)
            g_string_append_printf(out, ", %.1f%% of the CPU time", 100 * cost / cpu);
        g_string_append_c(out, '\n');
    }
}

void summary_append_quality(GString *out, const profile *p)
{
    g_autofree char *taken = text_count(profile_fact(p, FACT_SAMPLES, "taken"));
    g_autofree char *lost = text_count(profile_fact(p, FACT_SAMPLES, "lost"));
    g_autofree char *duration = text_duration((double)p->duration_nanos);
    g_autoptr(GPtrArray) warnings = advice_warnings(p);
    double rate = profile_achieved_rate(p);

    g_string_append_printf(out, "%s sample%s taken in %s, %s lost", taken,
                           strcmp(taken, "1") ? "s" : "", duration, lost);
    if (rate > 0)
        g_string_append_printf(out, "; %.0f Hz achieved", rate);
    append_whole_share(out, p);
    g_string_append_c(out, '\n');
    append_events(out, p);
    append_probes(out, p);
    for (guint i = 0; i < warnings->len; i++) {
        g_autofree char *text = text_printable(g_ptr_array_index(warnings, i));
        g_string_append_printf(out, "Warning: %s\n", text);
    }
}
