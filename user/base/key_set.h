/*
 * An interner for keys of 12 bytes, which are kept in its table. A lookup reads one cache line
 * where an interner's reads three in a row, and the draining thread wakes with cold caches.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct key {
    uint32_t word[3];
};

typedef struct key_set key_set;

key_set *key_set_new(void);
void key_set_free(key_set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(key_set, key_set_free)

/* Returns the key's index. Indices are dense, from 0. */
uint32_t key_set_add(key_set *set, struct key key);
/* As key_set_add() for each in turn, but their waits for memory overlap. */
void key_set_add_all(key_set *set, const struct key *keys, size_t count, uint32_t *indices);
bool key_set_find(const key_set *set, struct key key, uint32_t *index);

struct key key_set_get(const key_set *set, uint32_t index);
uint32_t key_set_count(const key_set *set);
