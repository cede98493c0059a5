#include "formats/lines.h"

#include "base/error.h"
#include "profile/facts.h"

#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"

static const char *marked_encoding(GBytes *content)
{
    static const struct {
        const char *mark;
        size_t size;
        const char *encoding;
    } marks[] = {
        {UTF8_MARK, 3, "UTF-8"},         {"\xff\xfe\0\0", 4, "UTF-32LE"},
        {"\0\0\xfe\xff", 4, "UTF-32BE"}, {"\xff\xfe", 2, "UTF-16LE"},
        {"\xfe\xff", 2, "UTF-16BE"},
    };
    gsize size;
    const char *data = g_bytes_get_data(content, &size);

    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (size >= marks[i].size && memcmp(data, marks[i].mark, marks[i].size) == 0)
            return marks[i].encoding;
    return NULL;
}

bool lines_have_mark(GBytes *content)
{
    return marked_encoding(content) != NULL;
}

GBytes *lines_to_utf8(GBytes *content, GError **error)
{
    gsize size, taken = 0, made;
    const char *data = g_bytes_get_data(content, &size);
    const char *encoding = marked_encoding(content);

    if (!encoding || strcmp(encoding, "UTF-8") == 0)
        return g_bytes_ref(content);
    g_autoptr(GError) failure = NULL;
    g_autofree char *text =
        g_convert(data, (gssize)size, "UTF-8", encoding, &taken, &made, &failure);
    if (failure && failure->code != G_CONVERT_ERROR_ILLEGAL_SEQUENCE)
        return fail_null(error, "it is %s text, which this build cannot convert; save it as UTF-8",
                         encoding);
    if (!text || taken < size)
        return fail_null(error,
                         "it starts as %s text, but is not that at byte %zu; save it as UTF-8",
                         encoding, taken);
    return g_bytes_new_take(g_steal_pointer(&text), made);
}

struct lines lines_of(GBytes *text)
{
    gsize size;
    const char *data = g_bytes_get_data(text, &size);

    if (size >= strlen(UTF8_MARK) && memcmp(data, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        return (struct lines){data + strlen(UTF8_MARK), data + size};
    return (struct lines){data, size ? data + size : data};
}

bool lines_next(struct lines *lines, const char **line, size_t *size)
{
    const char *at = *line = lines->at;

    if (at == lines->end)
        return false;
    while (at < lines->end && *at != '\n' && *at != '\r')
        at++;
    *size = (size_t)(at - *line);
    /* Text that was converted twice has CR CR LF. */
    if (lines->end - at > 2 && memcmp(at, "\r\r\n", 3) == 0)
        at++;
    if (lines->end - at > 1 && memcmp(at, "\r\n", 2) == 0)
        at++;
    lines->at = at + (at < lines->end);
    lines->number++;
    return true;
}

bool lines_copy(struct lines *lines, const char *line, size_t size, GString *out, GError **error)
{
    if (memchr(line, '\0', size))
        return fail(
            error,
            "line %zu has a NUL byte, so it is not text, or is UTF-16 without a byte order mark",
            lines->number);
    g_string_truncate(out, 0);
    if (g_utf8_validate_len(line, size, NULL)) {
        g_string_append_len(out, line, (gssize)size);
        return true;
    }
    g_autofree char *valid = g_utf8_make_valid(line, (gssize)size);
    g_string_append(out, valid);
    if (lines->mended++ == 0)
        lines->first_mended = lines->number;
    return true;
}

void lines_warn(const struct lines *lines, profile *p)
{
    if (lines->mended == 0)
        return;
    g_autofree char *more = g_strdup_printf(" and %zu more", lines->mended - 1);

    profile_warn(p,
                 "bytes that are not UTF-8 became U+FFFD in line "
                 "%zu%s; save the file as UTF-8",
                 lines->first_mended, lines->mended > 1 ? more : "");
}
