#include "views/table.h"

#include "base/text.h"
#include "views/alike_names.h"

#include <string.h>

#define GAP 2
#define USEFUL_TEXT_WIDTH 22 /* columns are given up to leave a name this much */

struct table {
    const struct column *columns;
    size_t count;
    GPtrArray *cells; /* printable; the titles are the first row */
};

static void append_inked(const struct page *page, enum ink ink, const char *text)
{
    static const char *const codes[] = {
        [INK_STRONG] = "1", [INK_FAINT] = "2", [INK_NAME] = "36", [INK_WARNING] = "33"};

    if (page->has_colour && ink != INK_PLAIN && *text)
        g_string_append_printf(page->out, "\033[%sm%s\033[0m", codes[ink], text);
    else
        g_string_append(page->out, text);
}

static void write_wrapped(const struct page *page, enum ink ink, int hang, const char *text)
{
    g_autofree char *printable = text_printable(text);
    int indent = 0;

    for (const char *rest = printable; *rest; indent = MIN(hang, page->width / 2)) {
        const char *end = MAX(text_fit(rest, page->width - indent), g_utf8_next_char(rest));
        const char *space = *end ? memrchr(rest, ' ', (size_t)(end - rest) + 1) : NULL;

        end = space && space > rest + strspn(rest, " ") ? space : end;
        g_autofree char *line = g_strndup(rest, (gsize)(end - rest));
        g_string_append_printf(page->out, "%*s", indent, "");
        append_inked(page, ink, line);
        g_string_append_c(page->out, '\n');
        rest = end + strspn(end, " ");
    }
}

void page_paragraph(const struct page *page, enum ink ink, int hang, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    write_wrapped(page, ink, hang, text);
}

void page_heading(const struct page *page, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_string_append_c(page->out, '\n');
    write_wrapped(page, INK_STRONG, 0, text);
}

void page_cut_note(const struct page *page, guint count, guint limit)
{
    if (count > limit)
        page_paragraph(page, INK_FAINT, 0, "(%u more; -n 0 shows all)", count - limit);
}

void page_warnings(const struct page *page, const GPtrArray *warnings)
{
    if (warnings->len)
        g_string_append_c(page->out, '\n');
    for (guint i = 0; i < warnings->len; i++)
        page_paragraph(page, INK_WARNING, 2, "Warning: %s", (char *)warnings->pdata[i]);
}

table *table_new(const struct column *columns, size_t count)
{
    table *t = g_new(table, 1);

    *t = (table){columns, count, g_ptr_array_new_with_free_func(g_free)};
    for (size_t i = 0; i < count; i++)
        table_add(t, "%s", columns[i].title ? columns[i].title : "");
    return t;
}

void table_free(table *t)
{
    if (!t)
        return;
    g_ptr_array_unref(t->cells);
    g_free(t);
}

void table_take(table *t, char *text)
{
    g_ptr_array_add(t->cells, text_printable(text));
    g_free(text);
}

void table_add(table *t, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    table_take(t, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void table_add_share(table *t, double share)
{
    if (share > 0 && share < 0.0005)
        table_add(t, "<0.1%%");
    else
        table_add(t, "%.1f%%", share < 1 ? MIN(100 * share, 99.9) : 100 * share);
}

/* Returns the width of a row if no text column is wider than `text_limit`. */
static int row_width(const table *t, const int *widths, int text_limit)
{
    int width = -GAP;

    for (size_t i = 0; i < t->count; i++)
        if (widths[i])
            width += GAP + (t->columns[i].is_text ? MIN(widths[i], text_limit) : widths[i]);
    return width;
}

/* A column that is left out gets 0. */
static int *fit_columns(const table *t, int room)
{
    int *widths = g_new0(int, t->count);
    int text_limit = room;

    for (guint i = 0; i < t->cells->len; i++)
        if (t->columns[i % t->count].title)
            widths[i % t->count] = MAX(widths[i % t->count], text_width(t->cells->pdata[i]));
    while (row_width(t, widths, USEFUL_TEXT_WIDTH) > room) {
        int highest = 0;
        int *dropped = NULL;

        for (size_t i = 0; i < t->count; i++) {
            if (widths[i] && t->columns[i].dispensable > highest) {
                highest = t->columns[i].dispensable;
                dropped = &widths[i];
            }
        }
        if (!dropped)
            break;
        *dropped = 0;
    }
    while (text_limit > 1 && row_width(t, widths, text_limit) > room)
        text_limit--;
    for (size_t i = 0; i < t->count; i++)
        widths[i] = t->columns[i].is_text ? MIN(widths[i], text_limit) : widths[i];
    return widths;
}

/* Returns a copy of the cells, with the names of each column shortened as far as they need it. */
static GPtrArray *shorten_names(const table *t, const int *widths)
{
    GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_set_size(cells, (gint)t->cells->len);
    for (guint column = 0; column < t->count; column++) {
        bool is_cut = t->columns[column].is_text && widths[column];
        bool keeps_end = is_cut && t->columns[column].keeps_end;
        g_autoptr(GPtrArray) names = g_ptr_array_new();

        for (size_t i = column; i < t->cells->len; i += t->count)
            g_ptr_array_add(names, keeps_end && i != column
                                       ? text_cut_middle(t->cells->pdata[i], widths[column])
                                       : g_strdup(t->cells->pdata[i]));
        if (is_cut)
            alike_names_shorten(names, widths[column]);
        for (guint row = 0; row < names->len; row++)
            cells->pdata[row * t->count + column] = names->pdata[row];
    }
    return cells;
}

static void write_row(const table *t, const struct page *page, const int *widths,
                      const GPtrArray *cells, guint first)
{
    g_autoptr(GString) cell = g_string_new(NULL);
    int spaces = 0; /* held back, so that no line ends in them */

    for (size_t i = 0; i < t->count; i++) {
        if (!widths[i])
            continue;
        text_append_cell(g_string_truncate(cell, 0), cells->pdata[first + i], widths[i]);
        int padding = widths[i] - text_width(g_strchomp(cell->str));

        spaces += t->columns[i].is_text ? 0 : padding;
        if (*cell->str) {
            g_string_append_printf(page->out, "%*s", spaces, "");
            append_inked(page, first == 0 ? INK_FAINT : t->columns[i].ink, cell->str);
            spaces = 0;
        }
        spaces += GAP + (t->columns[i].is_text ? padding : 0);
    }
    g_string_append_c(page->out, '\n');
}

void table_write(const table *t, const struct page *page)
{
    g_autofree int *widths = fit_columns(t, page->width);
    g_autoptr(GPtrArray) cells = shorten_names(t, widths);

    for (guint first = 0; first + t->count <= t->cells->len; first += (guint)t->count)
        write_row(t, page, widths, cells, first);
}
