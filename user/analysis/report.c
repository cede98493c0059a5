#include "analysis/report.h"

#include "analysis/advice.h"
#include "analysis/dated_files.h"
#include "analysis/percentiles.h"
#include "analysis/source_text.h"
#include "base/duration.h"
#include "base/text.h"
#include "profile/facts.h"
#include "profile/latency.h"
#include "profile/ops.h"

#include <string.h>

#define MAX_SHORT_OPS 5
#define MAX_BRIEF_FILES 400 /* bytes */

static void add_rows(report *r)
{
    g_autoptr(GArray) nodes = op_tree_rows(r->ops, r->options.limit);
    g_autofree uint32_t *last_child = g_new0(uint32_t, op_tree_size(r->ops) + 1); /* row, plus 1 */

    r->rows = g_array_sized_new(FALSE, FALSE, sizeof(struct op_row), nodes->len);
    for (guint i = 0; i < nodes->len; i++) {
        struct op_row row = {op_tree_node(r->ops, g_array_index(nodes, uint32_t, i))};
        uint32_t *sibling = &last_child[row.node->parent];
        struct op_row *above =
            *sibling ? &g_array_index(r->rows, struct op_row, *sibling - 1) : NULL;

        if (above &&
            measure_too_close(&r->measure, above->node->total.value, row.node->total.value))
            above->too_close_to = row.node;
        *sibling = g_array_append_val(r->rows, row)->len;
    }
}

static void find_source_text(report *r, GArray *lines)
{
    source_text *sources = source_text_new(r->options.source_folders);
    int64_t recorded_at = r->profile->time_nanos;

    for (guint i = 0; i < MIN(lines->len, r->options.limit); i++) {
        struct hot_line *line = &g_array_index(lines, struct hot_line, i);

        line->text = source_text_line(sources, line->file, line->line);
        if (line->text && recorded_at && source_text_changed_at(sources, line->file) > recorded_at)
            r->newer_source = line->file;
    }
    source_text_free(sources);
}

static struct timed_view view_of(const report *r)
{
    return (struct timed_view){r->profile, &r->measure, r->code, r->ops};
}

static void look_through_functions(report *r)
{
    r->details = g_array_new(FALSE, FALSE, sizeof(struct function_detail));
    g_array_set_clear_func(r->details, function_detail_clear);
    for (uint32_t i = 0; i < functions_count(r->code); i++) {
        const struct function *function = functions_get(r->code, i);

        if (g_str_has_prefix(function->name, FRAME_INCOMPLETE_PREFIX) &&
            __builtin_add_overflow(r->incomplete, function->total, &r->incomplete))
            r->incomplete = r->measure.total;
        if (function->total && (g_strcmp0(function->name, r->options.function) == 0 ||
                                g_strcmp0(function->title, r->options.function) == 0)) {
            struct function_detail detail =
                function_detail_of(i, r->profile, &r->measure, r->code, r->ops);
            find_source_text(r, detail.lines);
            g_array_append_val(r->details, detail);
        }
    }
}

report *report_new(const profile *p, const struct report_options *options, GError **error)
{
    g_autoptr(report) r = g_new0(report, 1);

    r->profile = p;
    r->options = *options;
    if (options->has_timeline && !p->times) {
        fail_without_times(p, error);
        return NULL;
    }
    if (!measure_init(&r->measure, p, options->sample_type, error) ||
        !measure_init(&r->cpu, p, profile_find_sample_type(p, TYPE_CPU), error) ||
        !measure_init(&r->wall, p, profile_find_sample_type(p, TYPE_WALL), error))
        return NULL;
    r->code = functions_new(p, &r->measure, error);
    r->costs = r->code ? costs_of_ops(p, error) : NULL;
    r->events = r->costs ? events_by_op(p, options->group_key, error) : NULL;
    if (!r->events)
        return NULL;
    r->ops = op_tree_new(p, options->group_key, &r->measure, &r->cpu, r->code);
    r->shared = shared_code_find(p, &r->measure, r->code, r->ops, report_is_by_op(r));
    r->waits = waits_by_op(p, &r->wall, r->code, r->ops);
    r->wakers = wakers_by_op(p, &r->wall, r->ops);
    r->parallelism = parallelism_of(p);
    struct timed_view view = view_of(r);
    r->stretches = stretches_find(&view);
    r->latencies = profile_latencies(p, &r->unreadable_latencies);
    add_rows(r);
    look_through_functions(r);
    return g_steal_pointer(&r);
}

void report_free(report *r)
{
    if (!r)
        return;
    functions_free(r->code);
    op_tree_free(r->ops);
    g_clear_pointer(&r->rows, g_array_unref);
    g_clear_pointer(&r->shared, g_array_unref);
    g_clear_pointer(&r->details, g_array_unref);
    g_clear_pointer(&r->costs, g_array_unref);
    g_clear_pointer(&r->events, g_array_unref);
    g_clear_pointer(&r->waits, g_array_unref);
    g_clear_pointer(&r->wakers, g_array_unref);
    g_clear_pointer(&r->stretches, g_array_unref);
    g_clear_pointer(&r->latencies, g_ptr_array_unref);
    parallelism_clear(&r->parallelism);
    g_free(r);
}

bool report_is_by_op(const report *r)
{
    return strcmp(r->options.group_key, LABEL_OP) == 0;
}

bool report_is_of_wall(const report *r)
{
    return r->measure.index == r->wall.index && r->cpu.index >= 0;
}

over_time *report_over_time(const report *r, size_t most_bins)
{
    struct timed_view view = view_of(r);

    return over_time_new(&view, r->options.start, most_bins, r->options.limit);
}

char *report_zoom_command(const report *r, const struct stretch *stretch, bool is_brief)
{
    g_autofree char *from = duration_typed(stretch->range.start - r->options.start);
    g_autofree char *to = duration_typed(stretch->range.end - r->options.start);
    const char *files = r->options.files;

    return g_strdup_printf("opscope report --from %s --to %s%s %s", from, to,
                           r->options.kept_options ? r->options.kept_options : "",
                           !files || (is_brief && strlen(files) > MAX_BRIEF_FILES) ? "FILE..."
                                                                                   : files);
}

static void warn_of_short_ops(const report *r, GPtrArray *warnings)
{
    guint count = 0;

    for (guint i = 0; i < r->costs->len; i++) {
        const struct op_cost *cost = &g_array_index(r->costs, struct op_cost, i);
        if (!cost->is_short || ++count > MAX_SHORT_OPS)
            continue;
        g_autofree char *time = text_duration(cost->cpu_per_call);
        g_ptr_array_add(
            warnings,
            g_strdup_printf(
                "\"%s\" takes only %s per count; if it is entered for each, entering and leaving "
                "(1-2 ns) is a noticeable part of that, so enter it once per batch",
                cost->name, time));
    }
    if (count > MAX_SHORT_OPS)
        g_ptr_array_add(warnings, g_strdup_printf("%u more ops take under %d ns per count",
                                                  count - MAX_SHORT_OPS, SHORT_OP_NS));
}

char *report_slow_command(const report *r)
{
    const char *files = r->options.files;
    g_autofree char *size = r->options.max_size ? text_shell_word(r->options.max_size) : NULL;
    g_autofree char *option = size ? g_strdup_printf("--max-size %s ", size) : g_strdup("");

    return g_strconcat("opscope slow ", option,
                       files && strlen(files) <= MAX_BRIEF_FILES ? files : "FILE...", NULL);
}

GPtrArray *report_warnings(const report *r)
{
    GPtrArray *warnings = advice_warnings(r->profile);

    if (r->costs->len && measure_loss_factor(&r->cpu, r->profile) > 1)
        g_ptr_array_add(warnings,
                        g_strdup("CPU time per call is scaled up for the lost samples, and its "
                                 "interval allows for none or all of them belonging to the op"));
    warn_of_short_ops(r, warnings);
    latency_warn_of_unreadable(warnings, r->unreadable_latencies);
    if (r->newer_source)
        g_ptr_array_add(warnings,
                        g_strdup_printf("the text of %s is from a file that is newer than "
                                        "the recording, so its lines may have moved",
                                        r->newer_source));
    return warnings;
}
