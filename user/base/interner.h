/* Gives each distinct byte string a dense index, from 0, and keeps one copy of it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct interner interner;

interner *interner_new(void);
void interner_free(interner *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(interner, interner_free)

/* Bytes are compared as they are, so a struct must have no padding. Allocates only when new. */
uint32_t interner_add(interner *set, const void *data, size_t size);
bool interner_find(const interner *set, const void *data, size_t size, uint32_t *index);

/* The copy never moves, is aligned to 8 and is followed by a NUL. `size` may be NULL. */
const void *interner_get(const interner *set, uint32_t index, size_t *size);
uint32_t interner_count(const interner *set);
/* About how many bytes it holds. */
size_t interner_memory(const interner *set);
