/* Hashes of 64-bit words. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

/* Adds a word to a hash, so that each bit of it affects all of the result. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15ULL;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* For GLib's tables: g_int64_hash keeps only the low half in older versions. */
static inline guint hash_word(const void *key)
{
    uint64_t word;

    memcpy(&word, key, sizeof word);
    return (guint)(word * 0x9e3779b97f4a7c15ULL >> 32);
}
