/*
 * Fields come in any order and refer to each other, so the tables are read one after the other,
 * each once all that it may refer to is known.
 */
#include "formats/pprof_read.h"

#include "base/error.h"
#include "formats/pprof_times.h"
#include "formats/read_limit.h"
#include "formats/wire.h"
#include "pprof.pb-c.h"
#include "profile/executions.h"
#include "profile/facts.h"
#include "profile/times.h"

#include <inttypes.h>
#include <string.h>

#define REMEDY "; the program that wrote it is at fault, or the file is damaged"

enum field_number {
    SAMPLE_TYPE = 1,
    SAMPLE,
    MAPPING,
    LOCATION,
    FUNCTION,
    STRING,
    DROP_FRAMES,
    KEEP_FRAMES,
    TIME_NANOS,
    DURATION_NANOS,
    PERIOD_TYPE,
    PERIOD,
    COMMENT,
    DEFAULT_SAMPLE_TYPE,
    DOC_URL,
    FIELD_END,
};

/* All the occurrences of one field. */
struct table {
    struct wire span; /* from the first to the last, with whatever lies between */
    size_t count;
    /* By id, the index in the model plus 1. Ids nearly always run from 1 to `count`. */
    uint32_t *dense;
    GHashTable *sparse;
};

typedef struct decoder {
    profile *p;
    size_t limit;
    bool strict;
    GError **error;
    struct table table[FIELD_END];
    string_id *strings;
    size_t own_memory;
    unpacker *arena;
    GByteArray *scratch;
    /* What is being read, for messages: its id, or else its position from 0. */
    const char *element;
    uint64_t element_id;
    bool has_id;
    bool has_failed;
    GError *time_fault; /* the samples are good without their times, so this is only a warning */
} decoder;

static void clear_decoder(decoder *d)
{
    for (int i = 0; i < FIELD_END; i++) {
        g_free(d->table[i].dense);
        g_clear_pointer(&d->table[i].sparse, g_hash_table_unref);
    }
    profile_free(d->p);
    g_free(d->strings);
    g_clear_error(&d->time_fault);
    unpacker_free(d->arena);
    g_byte_array_unref(d->scratch);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(decoder, clear_decoder)

/* Only the first fault is kept. Decoding stops at the end of that element. */
static G_GNUC_PRINTF(2, 3) void fault(decoder *d, const char *format, ...)
{
    va_list arguments;

    if (d->has_failed)
        return;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    d->has_failed = !fail(d->error, "%s %s %" PRIu64 ": %s" REMEDY, d->element,
                          d->has_id ? "id" : "at index", d->element_id, what);
}

/* Returns how much memory is left after `more` bytes. If there is not enough, decoding fails. */
static size_t require_memory(decoder *d, size_t more)
{
    size_t used = profile_memory(d->p) + d->own_memory + d->scratch->len + more;

    if (used <= read_limit_memory(d->limit))
        return read_limit_memory(d->limit) - used;
    if (!d->has_failed)
        d->has_failed = !fail_too_much_memory(d->limit, d->error);
    return 0;
}

/* Room for something that is then copied into the model; NULL if there is no memory for both. */
static void *scratch_for(decoder *d, size_t size)
{
    if (size >= d->scratch->len) {
        if (!require_memory(d, unpacker_needed(d->arena) + 2 * size))
            return NULL;
        g_byte_array_set_size(d->scratch, (guint)size + 1);
    }
    return d->scratch->data;
}

static void *unpack(decoder *d, const ProtobufCMessageDescriptor *kind, struct wire content)
{
    void *message = unpacker_unpack(d->arena, kind, content, require_memory(d, 0));

    if (!message && require_memory(d, unpacker_needed(d->arena)))
        fault(d, "it is not well-formed protobuf");
    return message;
}

static string_id string(decoder *d, int64_t index, const char *role)
{
    if ((uint64_t)index < d->table[STRING].count)
        return d->strings[index];
    fault(d, "its %s is string %" PRId64 ", but string_table has %zu entries", role, index,
          d->table[STRING].count);
    return 0;
}

/* The function's own address is a random seed, so that a file cannot choose ids that collide. */
static guint hash_id(const void *key)
{
    return (guint)((__uint128_t)((uintptr_t)key ^ (uintptr_t)hash_id) * 0x9e3779b97f4a7c15ULL >>
                   48);
}

/* The index in the model plus 1, or 0. */
static uint32_t look_up(const struct table *table, uint64_t id)
{
    if (id <= table->count)
        return table->dense[id];
    return GPOINTER_TO_UINT(g_hash_table_lookup(table->sparse, GSIZE_TO_POINTER(id)));
}

static void begin_id(decoder *d, const struct table *table, uint64_t id)
{
    d->element_id = id;
    d->has_id = true;
    if (id == 0)
        fault(d, "that id is reserved");
    else if (look_up(table, id))
        fault(d, "duplicate id");
}

static void define_id(decoder *d, struct table *table, uint32_t index)
{
    if (d->element_id <= table->count) {
        table->dense[d->element_id] = index + 1;
        return;
    }
    g_hash_table_insert(table->sparse, GSIZE_TO_POINTER(d->element_id),
                        GUINT_TO_POINTER(index + 1));
    d->own_memory += 6 * sizeof(void *);
}

static void read_string(decoder *d, const struct wire_field *field)
{
    const char *text = (const char *)field->content.at;
    size_t size = wire_size(field->content);

    if (d->element_id == 0 && size)
        fault(d, "the first string must be empty");
    /* Replacing invalid UTF-8 takes 3 bytes for each bad one, and a copy. */
    if (require_memory(d, g_utf8_validate_len(text, size, NULL) ? size : 6 * size))
        d->strings[d->element_id] = profile_add_text(d->p, text, (gssize)size);
}

static struct value_type value_type(decoder *d, const struct wire_field *field)
{
    const Pprof__ValueType *from = unpack(d, &pprof__value_type__descriptor, field->content);
    struct value_type type = {0};

    if (from) {
        type.type = string(d, from->type, "type");
        type.unit = string(d, from->unit, "unit");
    }
    return type;
}

static void read_sample_type(decoder *d, const struct wire_field *field)
{
    struct value_type type = value_type(d, field);

    g_array_append_val(d->p->sample_types, type);
}

static void read_mapping(decoder *d, const struct wire_field *field)
{
    const Pprof__Mapping *from = unpack(d, &pprof__mapping__descriptor, field->content);

    if (!from)
        return;
    begin_id(d, &d->table[MAPPING], from->id);
    struct profile_mapping mapping = {from->memory_start, from->memory_limit, from->file_offset};
    mapping.filename = string(d, from->filename, "filename");
    mapping.build_id = string(d, from->build_id, "build_id");
    mapping.flags = (from->has_functions ? MAPPING_HAS_FUNCTIONS : 0) |
                    (from->has_filenames ? MAPPING_HAS_FILENAMES : 0) |
                    (from->has_line_numbers ? MAPPING_HAS_LINE_NUMBERS : 0) |
                    (from->has_inline_frames ? MAPPING_HAS_INLINE_FRAMES : 0);
    define_id(d, &d->table[MAPPING], profile_add_mapping(d->p, &mapping));
}

static void read_function(decoder *d, const struct wire_field *field)
{
    const Pprof__Function *from = unpack(d, &pprof__function__descriptor, field->content);

    if (!from)
        return;
    begin_id(d, &d->table[FUNCTION], from->id);
    struct profile_function function = {.start_line = from->start_line};
    function.name = string(d, from->name, "name");
    function.system_name = string(d, from->system_name, "system_name");
    function.filename = string(d, from->filename, "filename");
    define_id(d, &d->table[FUNCTION], profile_add_function(d->p, &function));
}

static void read_location(decoder *d, const struct wire_field *field)
{
    const Pprof__Location *from = unpack(d, &pprof__location__descriptor, field->content);
    struct profile_line *lines = from ? scratch_for(d, from->n_line * sizeof *lines) : NULL;

    if (!lines)
        return;
    begin_id(d, &d->table[LOCATION], from->id);
    uint32_t mapping = look_up(&d->table[MAPPING], from->mapping_id);
    if (from->mapping_id && !mapping && d->strict)
        fault(d, "there is no mapping id %" PRIu64, from->mapping_id);
    for (size_t i = 0; i < from->n_line; i++) {
        const Pprof__Line *line = from->line[i];
        uint32_t function = look_up(&d->table[FUNCTION], line->function_id);

        if (!function)
            fault(d, "there is no function id %" PRIu64, line->function_id);
        lines[i] = (struct profile_line){function - 1, 0, line->line, line->column};
    }
    struct profile_location head = {from->address, mapping ? mapping - 1 : NO_MAPPING,
                                    from->is_folded != 0, from->n_line};
    define_id(d, &d->table[LOCATION], profile_add_location(d->p, &head, lines));
}

static uint32_t stack_of(decoder *d, const Pprof__Sample *from)
{
    uint32_t *stack = scratch_for(d, from->n_location_id * sizeof *stack);

    for (size_t i = 0; stack && i < from->n_location_id; i++) {
        uint32_t location = look_up(&d->table[LOCATION], from->location_id[i]);

        if (!location)
            fault(d, "there is no location id %" PRIu64, from->location_id[i]);
        stack[i] = location - 1;
    }
    return stack ? profile_add_stack(d->p, stack, from->n_location_id) : 0;
}

static uint32_t labels_of(decoder *d, const Pprof__Sample *from)
{
    size_t count = from->n_label + (from->opscope_executions != 0);
    struct profile_label *labels = scratch_for(d, count * sizeof *labels);

    for (size_t i = 0; labels && i < from->n_label; i++) {
        labels[i] = (struct profile_label){.number = from->label[i]->num};
        labels[i].key = string(d, from->label[i]->key, "label's key");
        labels[i].text = string(d, from->label[i]->str, "label's str");
        labels[i].unit = string(d, from->label[i]->num_unit, "label's num_unit");
    }
    if (labels && from->opscope_executions)
        labels[count - 1] =
            (struct profile_label){profile_add_string(d->p, LABEL_EXECUTIONS),
                                   string(d, from->opscope_executions, "opscope_executions")};
    return labels ? profile_add_labels(d->p, labels, count) : 0;
}

static void read_sample(decoder *d, const struct wire_field *field)
{
    const Pprof__Sample *from = unpack(d, &pprof__sample__descriptor, field->content);
    guint types = d->p->sample_types->len;

    if (types == 0)
        fault(d, "the profile has no sample_type");
    else if (from && from->n_value != types)
        fault(d, "it has %zu values for %u sample types", from->n_value, types);
    if (!from || d->has_failed)
        return;
    uint32_t stack = stack_of(d, from);
    memcpy(profile_add_sample(d->p, stack, labels_of(d, from)), from->value,
           types * sizeof *from->value);
    if (d->p->times && require_memory(d, from->opscope_times.len) &&
        !sample_times_decode(d->p, from->opscope_times, &d->time_fault))
        profile_drop_times(d->p);
}

static void read_comments(decoder *d, const struct wire_field *field)
{
    const Pprof__Profile *from = unpack(d, &pprof__profile__descriptor, field->whole);

    for (size_t i = 0; from && i < from->n_comment; i++) {
        string_id comment = string(d, from->comment[i], "text");
        g_array_append_val(d->p->comments, comment);
    }
}

static void read_period_type(decoder *d, const struct wire_field *field)
{
    const Pprof__ValueType *from = unpack(d, &pprof__value_type__descriptor, field->content);

    if (from && from->opscope_time_header.len && !d->p->times && !d->time_fault)
        d->p->times = time_header_decode(from->opscope_time_header, &d->time_fault);
    d->p->period_type = value_type(d, field);
}

static void read_setting(decoder *d, const struct wire_field *field)
{
    int64_t value = (int64_t)field->varint;
    profile *p = d->p;

    if (field->number == TIME_NANOS && p->time_nanos)
        d->has_failed = !fail(d->error, "it is several profiles joined end to end; name the "
                                        "files one by one, and they will be merged");
    else if (field->number == TIME_NANOS)
        p->time_nanos = value;
    else if (field->number == DURATION_NANOS)
        p->duration_nanos = value;
    else if (field->number == PERIOD)
        p->period = value;
    else if (field->number == DROP_FRAMES)
        p->drop_frames = string(d, value, "value");
    else if (field->number == KEEP_FRAMES)
        p->keep_frames = string(d, value, "value");
    else
        p->default_sample_type = string(d, value, "value");
}

/* We never write this field, as Perfetto then loads nothing. A comment keeps it. */
static void read_doc_url(decoder *d, const struct wire_field *field)
{
    const char *url = profile_string(d->p, string(d, (int64_t)field->varint, "value"));

    if (d->element_id + 1 == d->table[DOC_URL].count && *url && require_memory(d, 2 * strlen(url)))
        profile_add_comment(d->p, "doc_url: %s", url);
}

#define VARINT (1 << PROTOBUF_C_WIRE_TYPE_VARINT)
#define BYTES (1 << PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

static const struct {
    const char *name;
    unsigned wire_types;
    void (*read)(decoder *d, const struct wire_field *field);
} fields[FIELD_END] = {
    [SAMPLE_TYPE] = {"sample_type", BYTES, read_sample_type},
    [SAMPLE] = {"sample", BYTES, read_sample},
    [MAPPING] = {"mapping", BYTES, read_mapping},
    [LOCATION] = {"location", BYTES, read_location},
    [FUNCTION] = {"function", BYTES, read_function},
    [STRING] = {"string_table", BYTES, read_string},
    [DROP_FRAMES] = {"drop_frames", VARINT, read_setting},
    [KEEP_FRAMES] = {"keep_frames", VARINT, read_setting},
    [TIME_NANOS] = {"time_nanos", VARINT, read_setting},
    [DURATION_NANOS] = {"duration_nanos", VARINT, read_setting},
    [PERIOD_TYPE] = {"period_type", BYTES, read_period_type},
    [PERIOD] = {"period", VARINT, read_setting},
    [COMMENT] = {"comment", VARINT | BYTES, read_comments},
    [DEFAULT_SAMPLE_TYPE] = {"default_sample_type", VARINT, read_setting},
    [DOC_URL] = {"doc_url", VARINT, read_doc_url},
};

static bool is_expected(const struct wire_field *field)
{
    return field->number < FIELD_END && fields[field->number].wire_types & 1U << field->type;
}

static struct wire wire_of(GBytes *content)
{
    gsize size;
    const uint8_t *data = g_bytes_get_data(content, &size);

    return (struct wire){data, size ? data + size : data};
}

bool pprof_is_likely(GBytes *content)
{
    struct wire all = wire_of(content);
    struct wire rest = all;
    struct wire_field field = {0};
    enum wire_step step;
    size_t expected = 0;

    /* Every pprof has the empty string, whose size is a NUL. */
    while ((step = wire_next(&rest, &field)) == WIRE_FIELD) {
        expected += is_expected(&field);
        if (field.number == STRING && is_expected(&field) && !wire_size(field.content))
            return true;
    }
    /* It may be damaged before that. These are the tags of fields 1 and 2, and are not text. */
    size_t start = MIN(wire_size(all), 64);
    return (expected || (step == WIRE_CUT_SHORT && is_expected(&field))) &&
           (memchr(all.at, 0x08, start) || memchr(all.at, 0x10, start) ||
            memchr(all.at, 0x12, start));
}

static bool find_tables(decoder *d, struct wire all)
{
    struct wire rest = all;
    struct wire_field field;
    enum wire_step step;

    while ((step = wire_next(&rest, &field)) == WIRE_FIELD) {
        if (field.number >= FIELD_END)
            continue;
        if (!is_expected(&field))
            return fail(d->error, "%s at byte %td has the wrong wire type" REMEDY,
                        fields[field.number].name, field.whole.at - all.at);
        struct table *table = &d->table[field.number];
        table->span = (struct wire){table->count++ ? table->span.at : field.whole.at, rest.at};
    }
    if (step != WIRE_END)
        return fail(d->error, "the pprof data is %s at byte %td; copy or record the file again",
                    step == WIRE_CUT_SHORT ? "cut short" : "damaged", rest.at - all.at);
    return d->table[STRING].count || fail(d->error, "there is no string_table" REMEDY);
}

/* Refuses a file whose counts of entries alone need too much memory, before allocating any. */
static bool prepare_tables(decoder *d)
{
    size_t values = MIN(d->table[SAMPLE_TYPE].count, UINT16_MAX);

    d->own_memory = (d->table[STRING].count + d->table[MAPPING].count + d->table[LOCATION].count +
                     d->table[FUNCTION].count) *
                    sizeof(uint32_t);
    if (!require_memory(d, d->table[MAPPING].count * sizeof(struct profile_mapping) +
                               d->table[SAMPLE_TYPE].count * sizeof(struct value_type) +
                               d->table[SAMPLE].count *
                                   (sizeof(struct profile_sample) + values * sizeof(int64_t))))
        return false;
    d->strings = g_new(string_id, d->table[STRING].count);
    for (int i = MAPPING; i <= FUNCTION; i++) {
        d->table[i].dense = g_new0(uint32_t, d->table[i].count + 1);
        d->table[i].sparse = g_hash_table_new(hash_id, NULL);
    }
    return true;
}

static void read_table(decoder *d, unsigned number)
{
    struct wire rest = d->table[number].span;
    struct wire_field field;

    d->element = fields[number].name;
    for (size_t index = 0; !d->has_failed && wire_next(&rest, &field) == WIRE_FIELD;) {
        if (field.number != number)
            continue;
        d->element_id = index++;
        d->has_id = false;
        fields[number].read(d, &field);
    }
}

static profile *decode(GBytes *content, size_t limit, bool strict, size_t tables, GError **error)
{
    static const unsigned order[] = {STRING,   SAMPLE_TYPE, PERIOD_TYPE, MAPPING,
                                     FUNCTION, LOCATION,    SAMPLE};
    g_auto(decoder) d = {profile_new(),
                         limit,
                         strict,
                         error,
                         .arena = unpacker_new(),
                         .scratch = g_byte_array_new()};

    if (!find_tables(&d, wire_of(content)) || !prepare_tables(&d))
        return NULL;
    for (size_t i = 0; i < MIN(tables, G_N_ELEMENTS(order)); i++)
        read_table(&d, order[i]);
    for (unsigned number = DROP_FRAMES; number < FIELD_END; number++)
        if (number != PERIOD_TYPE)
            read_table(&d, number);
    if (d.time_fault && strict && !d.has_failed)
        return fail_null(error, "%s", d.time_fault->message);
    if (d.time_fault)
        profile_warn(d.p, "%s" WARNING_TIMES_DROPPED, d.time_fault->message);
    require_memory(&d, 0);
    return d.has_failed ? NULL : g_steal_pointer(&d.p);
}

profile *pprof_decode(GBytes *content, size_t limit, bool strict, GError **error)
{
    return decode(content, limit, strict, SIZE_MAX, error);
}

profile *pprof_decode_header(GBytes *content, size_t limit, GError **error)
{
    return decode(content, limit, false, 3, error);
}
