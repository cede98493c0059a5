/*
 * Takes a large protobuf message apart one field at a time. protobuf-c would unpack all of it at
 * once, into many times its size; here it gets each element by itself, and a bounded arena.
 */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

struct wire {
    const uint8_t *at;
    const uint8_t *end;
};

struct wire_field {
    uint64_t number;
    ProtobufCWireType type;
    uint64_t varint;     /* the value, for that type */
    struct wire content; /* for any other type */
    struct wire whole;   /* with its tag */
};

enum wire_step {
    WIRE_FIELD,
    WIRE_END,
    WIRE_CUT_SHORT,
    WIRE_MALFORMED,
};

/* Moves past one field. On anything but WIRE_FIELD, the position stays. */
enum wire_step wire_next(struct wire *wire, struct wire_field *field);

static inline size_t wire_size(struct wire wire)
{
    return (size_t)(wire.end - wire.at);
}

typedef struct unpacker unpacker;

unpacker *unpacker_new(void);
void unpacker_free(unpacker *arena);

/* The message lasts until the next call. NULL if it is malformed, or needs over `limit` bytes. */
void *unpacker_unpack(unpacker *arena, const ProtobufCMessageDescriptor *kind, struct wire content,
                      size_t limit);

/* How many bytes the last message needed; above the limit if that is why it failed. */
size_t unpacker_needed(const unpacker *arena);
