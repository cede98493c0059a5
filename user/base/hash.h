/* For GLib's tables with 64-bit keys: g_int64_hash keeps only the low half in older versions. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline guint hash_word(const void *key)
{
    uint64_t word;

    memcpy(&word, key, sizeof word);
    return (guint)(word * 0x9e3779b97f4a7c15ULL >> 32);
}
