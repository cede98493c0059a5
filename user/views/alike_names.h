/*
 * A name that is too wide for its column is cut at its end. That would leave nothing to choose
 * between names that start alike, such as C++ classes or an ORM's statements.
 */
#pragma once

#include <glib.h>

/*
 * Takes a column's printable names, and may g_free() and replace each. Where two would be cut to
 * the same text, it drops part of what they share, so that their difference is within `width`
 * columns. The results may still be wider than that.
 */
void alike_names_shorten(GPtrArray *names, int width);
