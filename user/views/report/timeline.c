/* Ops over time, as text. */
#include "views/report/sections.h"

#include "analysis/time_filter.h"
#include "base/duration.h"
#include "base/text.h"
#include "views/alike_names.h"

#include <math.h>
#include <string.h>

#define WIDEST_NAME 28
#define PEAK_WIDTH 9
#define AXIS_STEP 10 /* columns */

static char *row_title(const report *r, const struct timeline_row *row)
{
    if (row->kind == TIMELINE_ALL)
        return g_strdup("(all)");
    if (row->kind == TIMELINE_FUNCTION)
        return g_strdup(functions_get(r->code, row->index)->title);
    const struct op_node *node = op_tree_node(r->ops, row->index);
    g_autofree char *name = report_op_title(r, node->name);
    return g_strdup_printf("%*s%s", node->depth ? 2 * (int)MIN(node->depth - 1, 4) : 0, "", name);
}

/*
 * Returns the value for each recorded ns. A bin that was barely recorded has too few samples to be
 * scaled up in full.
 */
static double rate_in(const over_time *t, const struct timeline_row *row, size_t bin)
{
    return row->values[bin] / (double)MAX(t->recorded[bin], t->bins.width / 2);
}

static void write_row(const report *r, const struct page *page, const over_time *t,
                      const struct timeline_row *row, const char *title, int name_width)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double ns = (double)unit_nanoseconds(r->measure.unit), peak = 0;

    for (size_t i = 0; i < t->bins.count; i++)
        peak = fmax(peak, rate_in(t, row, i));
    g_autofree char *figure = ns > 0
                                  ? g_strdup_printf(peak * ns < 99.5 ? "%.2f" : "%.0f", peak * ns)
                                  : text_rate(peak * 1e9);
    text_append_cell(page->out, title, name_width);
    g_string_append_printf(page->out, "%*s ", PEAK_WIDTH, figure);
    for (size_t i = 0; i < t->bins.count; i++) {
        double height = peak > 0 ? rate_in(t, row, i) / peak * 8 : 0;

        g_string_append(page->out,
                        !t->recorded[i] ? "·" : bars[height > 0 ? MAX(lround(height), 1) : 0]);
    }
    while (page->out->str[page->out->len - 1] == ' ')
        g_string_truncate(page->out, page->out->len - 1);
    g_string_append_c(page->out, '\n');
}

static void write_rows(const report *r, const struct page *page, const over_time *t, int name_width)
{
    g_autoptr(GPtrArray) titles = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < t->rows->len; i++) {
        g_autofree char *title = row_title(r, &g_array_index(t->rows, struct timeline_row, i));

        g_ptr_array_add(titles, text_printable(title));
    }
    alike_names_shorten(titles, name_width);
    for (guint i = 0; i < t->rows->len; i++)
        write_row(r, page, t, &g_array_index(t->rows, struct timeline_row, i), titles->pdata[i],
                  name_width);
}

static void write_axis(const report *r, const struct page *page, const over_time *t, int indent)
{
    g_autoptr(GString) line = g_string_new(NULL);
    int64_t first = floor_divide(t->bins.start - r->options.start, t->bins.width);

    g_string_printf(line, "%*s", indent - 1, "peak");
    for (size_t i = 0; i < t->bins.count; i++) {
        int64_t bin = first + (int64_t)i;
        g_autofree char *label = bin % AXIS_STEP ? NULL : duration_typed(bin * t->bins.width);
        int gap = indent + (int)i - (int)line->len;

        if (label && gap > 0 && indent + (int)(i + strlen(label)) < page->width)
            g_string_append_printf(line, "%*s|%s", gap, "", label);
    }
    g_string_append_printf(page->out, "%s\n", line->str);
}

static void write_marks(const report *r, const struct page *page, const over_time *t, int indent)
{
    g_autofree char *marks = g_strnfill(t->bins.count, ' ');

    for (guint i = 0; i < r->stretches->len; i++) {
        struct time_range range = g_array_index(r->stretches, struct stretch, i).range;

        for (int64_t bin = (range.start - t->bins.start) / t->bins.width;
             bin * t->bins.width < range.end - t->bins.start; bin++)
            marks[bin] = '^';
    }
    if (r->stretches->len)
        g_string_append_printf(page->out, "%*s%s\n", indent, "", g_strchomp(marks));
}

void report_write_timeline(const report *r, const struct page *page)
{
    int name_width = CLAMP(page->width / 4, 6, WIDEST_NAME);
    int indent = name_width + PEAK_WIDTH + 1;
    g_autoptr(over_time) t = report_over_time(r, (size_t)MAX(page->width - indent, 0));
    g_autofree char *width = duration_typed(t->bins.width);
    g_autofree char *start = instant_has_date(r->options.start)
                                 ? instant_text(r->options.start, true)
                                 : g_strdup("the first sample");
    bool is_time = unit_nanoseconds(r->measure.unit) > 0;

    page_heading(page, "%s over time",
                 !r->rows->len        ? "Functions by self"
                 : report_is_by_op(r) ? "Ops"
                                      : r->options.group_key);
    page_paragraph(page, INK_FAINT, 0,
                   "A column is %s, and 0s is %s. Each row is drawn to its own peak, which is %s.",
                   width, start,
                   !is_time                           ? "per second"
                   : r->measure.index == r->cpu.index ? "in CPUs"
                                                      : "in threads");
    write_axis(r, page, t, indent);
    write_rows(r, page, t, name_width);
    write_marks(r, page, t, indent);
    if (r->rows->len)
        report_write_cut(r, page, op_tree_size(r->ops));
    if (report_is_of_wall(r))
        page_paragraph(
            page, INK_FAINT, 0,
            "Waiting threads can hide a burst of work. To look for one, add --sample cpu.");
}
