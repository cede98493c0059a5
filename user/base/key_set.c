#include "base/key_set.h"

#include "base/hash.h"

#include <string.h>

#define FIRST_SLOTS 16

struct slot {
    struct key key;
    uint32_t number; /* the index plus 1; 0 in a free slot */
};

struct key_set {
    struct slot *slots; /* at most three quarters are taken */
    size_t slot_count;  /* a power of two */
    GArray *by_index;
};

key_set *key_set_new(void)
{
    key_set *set = g_new(key_set, 1);

    *set = (key_set){g_new0(struct slot, FIRST_SLOTS), FIRST_SLOTS,
                     g_array_new(FALSE, FALSE, sizeof(struct key))};
    return set;
}

void key_set_free(key_set *set)
{
    if (!set)
        return;
    g_free(set->slots);
    g_array_unref(set->by_index);
    g_free(set);
}

static inline size_t first_place(const key_set *set, const struct key *key)
{
    uint64_t hash = hash_mix((uintptr_t)set, (uint64_t)key->word[1] << 32 | key->word[0]);

    return hash_mix(hash, key->word[2]) & (set->slot_count - 1);
}

/* The slot that has the key, or else the free one that is to have it. */
static inline struct slot *slot_for(const key_set *set, const struct key *key)
{
    size_t at = first_place(set, key);

    while (set->slots[at].number && memcmp(&set->slots[at].key, key, sizeof *key) != 0)
        at = (at + 1) & (set->slot_count - 1);
    return &set->slots[at];
}

static void grow(key_set *set)
{
    g_autofree struct slot *old = set->slots;
    size_t old_count = set->slot_count;

    set->slot_count *= 2;
    set->slots = g_new0(struct slot, set->slot_count);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].number)
            *slot_for(set, &old[i].key) = old[i];
}

static uint32_t add_at(key_set *set, struct slot *slot, const struct key *key)
{
    g_array_append_vals(set->by_index, key, 1);
    *slot = (struct slot){*key, set->by_index->len};
    if (set->by_index->len > set->slot_count / 4 * 3)
        grow(set);
    return set->by_index->len - 1;
}

static inline uint32_t add(key_set *set, const struct key *key)
{
    struct slot *slot = slot_for(set, key);

    return slot->number ? slot->number - 1 : add_at(set, slot, key);
}

uint32_t key_set_add(key_set *set, struct key key)
{
    return add(set, &key);
}

void key_set_add_all(key_set *set, const struct key *keys, size_t count, uint32_t *indices)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&set->slots[first_place(set, &keys[i])]);
    for (size_t i = 0; i < count; i++)
        indices[i] = add(set, &keys[i]);
}

bool key_set_find(const key_set *set, struct key key, uint32_t *index)
{
    const struct slot *slot = slot_for(set, &key);

    if (slot->number)
        *index = slot->number - 1;
    return slot->number != 0;
}

struct key key_set_get(const key_set *set, uint32_t index)
{
    return g_array_index(set->by_index, struct key, index);
}

uint32_t key_set_count(const key_set *set)
{
    return set->by_index->len;
}
