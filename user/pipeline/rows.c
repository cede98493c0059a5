#include "pipeline/rows.h"

#include "profile/ops.h"

static struct key pack(struct row_key key)
{
    return (struct key){{key.stack, key.labels, (uint32_t)key.is_timed << 16 | key.state}};
}

uint32_t rows_add(struct rows *rows, struct row_key key)
{
    static const char *const states[] = {STATE_RUNNING, STATE_RUNNABLE, STATE_SLEEPING,
                                         STATE_IO_WAIT};
    uint32_t row = key_set_add(rows->keys, pack(key));

    if (row == rows->profile->samples->len)
        profile_add_sample(
            rows->profile, key.stack,
            rows->has_wall_time
                ? profile_extend_labels(rows->profile, key.labels, LABEL_STATE, states[key.state])
                : key.labels);
    return row;
}

bool rows_find(const struct rows *rows, struct row_key key, uint32_t *row)
{
    return key_set_find(rows->keys, pack(key), row);
}

struct row_key rows_key(const struct rows *rows, uint32_t row)
{
    struct key key = key_set_get(rows->keys, row);

    return (struct row_key){key.word[0], key.word[1], (uint16_t)key.word[2], key.word[2] >> 16};
}
