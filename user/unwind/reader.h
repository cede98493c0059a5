/* The bounds-checked reader under the unwinder's parsers. Past the end it gives 0, and fails. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct reader {
    const uint8_t *bytes;
    size_t size;
    size_t at;
    bool failed;
};

static inline bool reader_has_more(const struct reader *from)
{
    return !from->failed && from->at < from->size;
}

static inline bool reader_skip(struct reader *from, uint64_t size)
{
    from->failed |= size > from->size - from->at;
    from->at += from->failed ? 0 : size;
    return !from->failed;
}

/* Little-endian, of at most 8 bytes. */
static inline uint64_t reader_unsigned(struct reader *from, size_t size)
{
    uint64_t value = 0;

    if (size && reader_skip(from, size))
        memcpy(&value, from->bytes + from->at - size, size);
    return value;
}

static inline uint8_t reader_byte(struct reader *from)
{
    return (uint8_t)reader_unsigned(from, 1);
}

static inline int64_t reader_signed(struct reader *from, size_t size)
{
    unsigned unused = size ? 64 - 8 * (unsigned)size : 0;

    return (int64_t)(reader_unsigned(from, size) << unused) >> unused;
}

static inline uint64_t reader_leb(struct reader *from, bool is_signed)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = reader_byte(from);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        return is_signed && (byte & 0x40) && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    from->failed = true;
    return 0;
}

static inline uint64_t reader_uleb(struct reader *from)
{
    return reader_leb(from, false);
}

/* In two's complement, so that arithmetic on hostile values wraps. */
static inline uint64_t reader_sleb(struct reader *from)
{
    return reader_leb(from, true);
}
