#include "base/interner.h"

#include "base/hash.h"

#include <string.h>

#define CHUNK_SIZE ((size_t)64 * 1024)
#define FIRST_SLOTS 16
/* An entry's share of the table and of the index, at most. */
#define TABLE_OVERHEAD 48

struct entry {
    uint64_t size;
    char data[];
};

/* With the hash here, neither adding an entry nor growing the table reads any other entry. */
struct slot {
    uint32_t hash;
    uint32_t number; /* the index plus 1; 0 in a free slot */
};

struct interner {
    struct slot *slots; /* at most three quarters are taken */
    size_t slot_count;  /* a power of two */
    GPtrArray *by_index;
    GPtrArray *chunks;
    char *free_space;
    size_t free_size;
    size_t memory;
};

static uint32_t hash_bytes(const interner *set, const char *data, size_t size)
{
    /* The heap's place differs from run to run, so no file can be made of colliding entries. */
    uint64_t hash = hash_mix((uintptr_t)set, size);
    uint64_t word = 0;
    size_t at = 0;

    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, data + at, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = 0; at < size; at++)
        word = word << 8 | (unsigned char)data[at];
    return (uint32_t)hash_mix(hash, word);
}

interner *interner_new(void)
{
    interner *set = g_new0(interner, 1);

    set->slots = g_new0(struct slot, FIRST_SLOTS);
    set->slot_count = FIRST_SLOTS;
    set->by_index = g_ptr_array_new();
    set->chunks = g_ptr_array_new_with_free_func(g_free);
    return set;
}

void interner_free(interner *set)
{
    if (!set)
        return;
    g_free(set->slots);
    g_ptr_array_unref(set->by_index);
    g_ptr_array_unref(set->chunks);
    g_free(set);
}

static void *allocate(interner *set, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    set->memory += size + TABLE_OVERHEAD;
    if (size > set->free_size) {
        char *chunk = g_malloc(size > CHUNK_SIZE / 8 ? size : CHUNK_SIZE);
        g_ptr_array_add(set->chunks, chunk);
        if (size > CHUNK_SIZE / 8)
            return chunk;
        set->free_space = chunk;
        set->free_size = CHUNK_SIZE;
    }
    set->free_space += size;
    set->free_size -= size;
    return set->free_space - size;
}

static bool holds(const interner *set, const struct slot *slot, const void *data, size_t size)
{
    const struct entry *entry = g_ptr_array_index(set->by_index, slot->number - 1);

    return entry->size == size && (size == 0 || memcmp(entry->data, data, size) == 0);
}

/* The slot that has these bytes, or else the free one that is to have them. */
static struct slot *slot_for(const interner *set, uint32_t hash, const void *data, size_t size)
{
    for (size_t at = hash;; at++) {
        struct slot *slot = &set->slots[at & (set->slot_count - 1)];

        if (!slot->number || (slot->hash == hash && holds(set, slot, data, size)))
            return slot;
    }
}

static void grow(interner *set)
{
    g_autofree struct slot *old = set->slots;
    size_t old_count = set->slot_count;

    set->slot_count *= 2;
    set->slots = g_new0(struct slot, set->slot_count);
    for (size_t i = 0; i < old_count; i++) {
        size_t at = old[i].hash;

        if (!old[i].number)
            continue;
        while (set->slots[at & (set->slot_count - 1)].number)
            at++;
        set->slots[at & (set->slot_count - 1)] = old[i];
    }
}

bool interner_find(const interner *set, const void *data, size_t size, uint32_t *index)
{
    const struct slot *slot = slot_for(set, hash_bytes(set, data, size), data, size);

    if (slot->number)
        *index = slot->number - 1;
    return slot->number != 0;
}

uint32_t interner_add(interner *set, const void *data, size_t size)
{
    uint32_t hash = hash_bytes(set, data, size);
    struct slot *slot = slot_for(set, hash, data, size);

    if (slot->number)
        return slot->number - 1;
    struct entry *entry = allocate(set, sizeof *entry + size + 1);

    entry->size = size;
    if (size)
        memcpy(entry->data, data, size);
    entry->data[size] = '\0';
    g_ptr_array_add(set->by_index, entry);
    *slot = (struct slot){hash, set->by_index->len};
    if (set->by_index->len > set->slot_count / 4 * 3)
        grow(set);
    return set->by_index->len - 1;
}

const void *interner_get(const interner *set, uint32_t index, size_t *size)
{
    const struct entry *entry = g_ptr_array_index(set->by_index, index);

    if (size)
        *size = entry->size;
    return entry->data;
}

uint32_t interner_count(const interner *set)
{
    return set->by_index->len;
}

size_t interner_memory(const interner *set)
{
    return set->memory;
}
