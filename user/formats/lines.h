/* The lines of a text file as any system saves it, in UTF-8. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether the content starts with a byte order mark. */
bool lines_have_mark(GBytes *content);

/*
 * UTF-16 is known by its mark or its zero bytes, and UTF-32 by its mark; both are converted.
 * Anything else comes back as it is.
 */
GBytes *lines_to_utf8(GBytes *content, GError **error);

struct lines {
    const char *at;
    const char *end;
    size_t number; /* of the last line taken, from 1 */
};

struct lines lines_of(GBytes *text);

/* Takes a line, which LF, CRLF or CR ends. False after the last. */
bool lines_next(struct lines *lines, const char **line, size_t *size);

/* A line that is not UTF-8 is taken for Windows-1252, which includes Latin-1's letters. */
void lines_mend(GString *out, const char *line, size_t size);
