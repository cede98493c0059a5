#include "views/alike_names.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* A narrower column has no room for a start, two ellipses and a difference. */
#define LEAST_WIDTH 10

static int compare_names(const void *left, const void *right)
{
    return strcmp(**(char **const *)left, **(char **const *)right);
}

static size_t shared_size(const char *a, const char *b)
{
    size_t size = 0;

    while (a[size] && a[size] == b[size])
        size++;
    return text_whole_characters(a, size);
}

/* `shared` is the size of the longest start that it has in common with a different name. */
static char *shorten(const char *name, size_t shared, int width)
{
    const char *from = name + shared;

    if (text_width(name) <= width || from < text_fit(name, width - 1))
        return g_strdup(name);
    int head = (width - 1) / 3, room = width - 1 - head;
    /* The word in which they differ is easier to read from its start. */
    for (int steps = room / 2; steps && g_ascii_isalnum(from[-1]); steps--)
        from--;
    if (text_width(from) <= room)
        return text_cut_middle(name, width);
    return g_strdup_printf("%.*s…%s", (int)(text_fit(name, head) - name), name, from);
}

void alike_names_shorten(GPtrArray *names, int width)
{
    if (width < LEAST_WIDTH || names->len < 2)
        return;
    g_autofree char ***sorted = g_new(char **, names->len);
    size_t with_previous = 0;

    for (guint i = 0; i < names->len; i++)
        sorted[i] = (char **)&names->pdata[i];
    qsort((void *)sorted, names->len, sizeof *sorted, compare_names);
    for (guint first = 0, end = 0; first < names->len; first = end) {
        const char *name = *sorted[first];

        while (end < names->len && strcmp(*sorted[end], name) == 0)
            end++;
        size_t with_next = end < names->len ? shared_size(name, *sorted[end]) : 0;
        g_autofree char *shown = shorten(name, MAX(with_previous, with_next), width);

        for (guint i = first; i < end; i++) {
            g_free(*sorted[i]);
            *sorted[i] = g_strdup(shown);
        }
        with_previous = with_next;
    }
}
