/* gzip, in memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>

GBytes *gzip_compress(GBytes *plain);

bool gzip_is_packed(GBytes *content);

/*
 * Checks the data and finds how large it would be, in constant memory. It stops soon after `limit`
 * bytes, so a size above that is only a lower bound.
 */
bool gzip_measure(GBytes *packed, size_t limit, size_t *size, GError **error);

/* `size` is what gzip_measure() found. */
GBytes *gzip_decompress(GBytes *packed, size_t size);
