/* The rows of a tally: the samples of its profile, looked up by stack and labels. */
#pragma once

#include "base/key_set.h"
#include "profile/profile.h"
#include "records.h"

struct row_key {
    uint32_t stack; /* one of the tally's, until that is resolved */
    uint32_t labels;
    uint16_t state;    /* enum thread_state */
    uint16_t is_timed; /* it holds its values only until the joiner shares them out */
};

struct rows {
    profile *profile;
    key_set *keys;
    bool has_wall_time; /* and so a label for the state */
};

/* Its number, also in the profile. */
uint32_t rows_add(struct rows *rows, struct row_key key);
bool rows_find(const struct rows *rows, struct row_key key, uint32_t *row);
struct row_key rows_key(const struct rows *rows, uint32_t row);
