#include "pipeline/tally.h"

#include "base/hash.h"
#include "base/sum.h"
#include "base/text.h"
#include "base/time.h"
#include "pipeline/time_log.h"
#include "profile/facts.h"
#include "profile/ops.h"
#include "profile/times.h"

#include <string.h>

#define MAX_WARNINGS 20
#define MAX_TRACING_FRAMES 12
#define NO_IMAGE UINT32_MAX
#define RECENT_IMAGES 64
#define TIME_LOG_LIMIT (16 << 20)

struct recent_image {
    uintptr_t key[4];
    uint32_t number; /* its index plus 1 */
};

struct tally {
    profile *profile;
    uint64_t id;
    interner *image_keys;
    GArray *images;
    struct recent_image
        recent_images[RECENT_IMAGES]; /* a stack goes back and forth between a few */
    snapshots *snapshots;             /* NULL once passed on */
    uint32_t program;
    key_set *frames;
    interner *stacks; /* frame indices, then the stack_end */
    struct rows rows;
    joiner *joiner;
    int cpu_column, wall_column;
    time_log *times; /* NULL if they are not kept */
    int64_t origin, epoch;
    interner *warnings;
    int64_t warning_counts[MAX_WARNINGS];
};

static const char *const end_reasons[END_COUNT] = {
    [END_TOO_DEEP] = "too deep",
    [END_OVERLOAD] = "overload",
    [END_UNREADABLE] = "unreadable stack",
    [END_NO_UNWIND_DATA] = "no unwind data",
    [END_BAD_UNWIND_DATA] = "bad unwind data",
    [END_NO_FRAME_POINTER] = "no frame pointer",
    [END_UNKNOWN_CODE] = "unknown code",
    [END_CODE_CHANGED] = "code changed",
    [END_COPY_LIMIT] = "stack too large",
    [END_EXEC] = "exec",
    [END_EXITING] = "exiting",
    [END_32_BIT] = "32-bit",
    [END_NOT_STARTED] = "not started",
    [END_NOT_SAMPLED] = "not sampled",
    [END_GO_SYSTEM_STACK] = "Go system stack",
};

static void clear_image(void *data)
{
    struct image *image = data;

    elf_file_unref(image->file);
    process_root_unref(image->root);
    snapshot_unref(image->snapshot);
    jit_sources_unref(image->jit);
    g_free(image->path);
}

/*
 * Gives up the interned paths for plain copies. In older GLib, one thread can intern a string
 * again just as another frees it, so these references must not leave the recording's thread.
 */
static void copy_paths(tally *sum)
{
    for (guint i = 0; i < sum->images->len; i++) {
        struct image *image = &g_array_index(sum->images, struct image, i);
        char *interned = image->path;

        image->path = g_strdup(interned);
        g_clear_pointer(&interned, g_ref_string_release);
    }
}

static void find_columns(tally *sum)
{
    sum->cpu_column = profile_find_sample_type(sum->profile, TYPE_CPU);
    sum->wall_column = profile_find_sample_type(sum->profile, TYPE_WALL);
}

tally *tally_new(int64_t period, bool has_wall_time)
{
    tally *sum = g_new0(tally, 1);
    profile *p = sum->profile = profile_new();

    sum->id = (uint64_t)g_random_int() << 32 | g_random_int();
    sum->image_keys = interner_new();
    sum->images = g_array_new(FALSE, FALSE, sizeof(struct image));
    g_array_set_clear_func(sum->images, clear_image);
    sum->snapshots = snapshots_new();
    sum->program = NO_IMAGE;
    sum->frames = key_set_new();
    sum->stacks = interner_new();
    sum->rows = (struct rows){p, key_set_new(), has_wall_time};
    sum->joiner = joiner_new(&sum->rows, NULL);
    sum->warnings = interner_new();

    profile_add_sample_type(p, TYPE_SAMPLES, "count");
    profile_add_sample_type(p, TYPE_CPU, "nanoseconds");
    p->period_type = g_array_index(p->sample_types, struct value_type, 1);
    if (has_wall_time)
        profile_add_sample_type(p, TYPE_WALL, "nanoseconds");
    p->default_sample_type = profile_add_string(p, has_wall_time ? TYPE_WALL : TYPE_CPU);
    p->period = period;
    find_columns(sum);
    return sum;
}

tally *tally_new_like(const tally *other)
{
    tally *sum = tally_new(other->profile->period, other->rows.has_wall_time);

    g_array_set_size(sum->profile->sample_types, 0);
    profile_copy_sample_types(sum->profile, other->profile);
    find_columns(sum);
    return sum;
}

int tally_add_type(tally *sum, const char *type, const char *unit)
{
    profile *p = sum->profile;
    struct value_type added = {profile_add_string(p, type), profile_add_string(p, unit)};
    guint column = p->sample_types->len - 1;

    g_assert(p->samples->len == 0);
    g_array_insert_val(p->sample_types, column, added);
    find_columns(sum);
    return (int)column;
}

void tally_free(tally *sum)
{
    if (!sum)
        return;
    if (sum->snapshots)
        copy_paths(sum);
    profile_free(sum->profile);
    interner_free(sum->image_keys);
    g_array_unref(sum->images);
    snapshots_free(sum->snapshots);
    key_set_free(sum->frames);
    interner_free(sum->stacks);
    key_set_free(sum->rows.keys);
    joiner_free(sum->joiner);
    time_log_free(sum->times);
    interner_free(sum->warnings);
    g_free(sum);
}

void tally_pass_on(tally *finished, tally *next)
{
    copy_paths(finished);
    snapshots_free(next->snapshots);
    next->snapshots = g_steal_pointer(&finished->snapshots);
    snapshots_trim(next->snapshots);
}

uint64_t tally_id(const tally *sum)
{
    return sum->id;
}

profile *tally_profile(tally *sum)
{
    return sum->profile;
}

uint32_t tally_add_image(tally *sum, const struct image *image)
{
    /* The references below keep these addresses from being reused. */
    uintptr_t key[] = {image->kind, (uintptr_t)image->file, (uintptr_t)image->path,
                       (uintptr_t)image->jit};
    struct recent_image *recent = &sum->recent_images[hash_word(&key[2]) % RECENT_IMAGES];

    if (recent->number && memcmp(recent->key, key, sizeof key) == 0)
        return recent->number - 1;
    uint32_t index = interner_add(sum->image_keys, key, sizeof key);

    memcpy(recent->key, key, sizeof key);
    recent->number = index + 1;
    if (index == sum->images->len) {
        struct image copy = {image->kind,
                             elf_file_ref(image->file),
                             image->path ? g_ref_string_acquire(image->path) : NULL,
                             process_root_ref(image->root),
                             snapshots_take(sum->snapshots, image->file),
                             jit_sources_ref(image->jit)};
        g_array_append_val(sum->images, copy);
    }
    return index;
}

void tally_set_program(tally *sum, uint32_t image)
{
    sum->program = image;
}

static struct key key_of_frame(struct tally_frame frame)
{
    return (struct key){{(uint32_t)frame.offset, (uint32_t)(frame.offset >> 32), frame.image}};
}

static struct tally_frame frame_at(const tally *sum, uint32_t index)
{
    struct key key = key_set_get(sum->frames, index);

    return (struct tally_frame){(uint64_t)key.word[1] << 32 | key.word[0], key.word[2]};
}

uint32_t tally_add_stack(tally *sum, const struct tally_frame *leaf_first, size_t count,
                         enum stack_end end)
{
    struct key keys[MAX_KERNEL_FRAMES + MAX_FRAMES];
    uint32_t indices[MAX_KERNEL_FRAMES + MAX_FRAMES + 1];

    g_assert(count < G_N_ELEMENTS(indices));
    for (size_t i = 0; i < count; i++)
        keys[i] = key_of_frame(leaf_first[i]);
    key_set_add_all(sum->frames, keys, count, indices);
    indices[count] = end;
    return interner_add(sum->stacks, indices, (count + 1) * sizeof *indices);
}

static uint32_t row_for(tally *sum, const struct tally_site *site, enum thread_state state)
{
    return rows_add(&sum->rows, (struct row_key){site->stack, site->labels, (uint16_t)state,
                                                 site->timed.key[0] != 0});
}

void tally_keep_times(tally *sum, int64_t origin)
{
    /* A wait has an entry in each slot that it touches, and busy threads wait all the time. */
    int64_t resolution = sum->rows.has_wall_time ? USUAL_RESOLUTION : MILLISECOND;

    sum->origin = origin;
    sum->times = time_log_new(origin, resolution, TIME_LOG_LIMIT);
    joiner_free(sum->joiner);
    sum->joiner = joiner_new(&sum->rows, sum->times);
}

void tally_set_window(tally *sum, int64_t start, int64_t end, int64_t epoch)
{
    sum->profile->time_nanos = epoch + start;
    sum->profile->duration_nanos = end - start;
    sum->epoch = epoch;
}

uint32_t tally_add_sample(tally *sum, struct tally_site site, int64_t time)
{
    uint32_t row = row_for(sum, &site, THREAD_RUNNING);
    int64_t *values = profile_values(sum->profile, row);

    values[0]++;
    if (!sum->rows.has_wall_time)
        values[sum->cpu_column] += sum->profile->period;
    joiner_add(sum->joiner, (struct piece){time, 1, row}, &site.timed);
    return row;
}

uint32_t tally_add_span(tally *sum, struct tally_site site, enum thread_state state, int64_t start,
                        int64_t ns)
{
    uint32_t row = tally_add_time(sum, site, state, ns);

    joiner_add(sum->joiner, (struct piece){start, ns, row, (uint16_t)sum->wall_column, true},
               &site.timed);
    return row;
}

uint32_t tally_add_time(tally *sum, struct tally_site site, enum thread_state state, int64_t ns)
{
    uint32_t row = row_for(sum, &site, state);

    profile_values(sum->profile, row)[sum->wall_column] += ns;
    if (state == THREAD_RUNNING)
        profile_values(sum->profile, row)[sum->cpu_column] += ns;
    return row;
}

void tally_add_during(tally *sum, struct tally_site site, enum thread_state state, int64_t ns,
                      const GArray *spans)
{
    uint32_t row = tally_add_time(sum, site, state, ns);

    for (guint i = 0; sum->times && spans && i < spans->len; i++) {
        struct time_range span = g_array_index(spans, struct time_range, i);
        time_log_add_span(sum->times, row, (guint)sum->wall_column, span.start,
                          span.end - span.start);
    }
}

void tally_add_value(tally *sum, struct tally_site site, int column, int64_t value, int64_t time)
{
    uint32_t row = row_for(sum, &site, THREAD_RUNNING);

    add_saturating(&profile_values(sum->profile, row)[column], value);
    joiner_add(sum->joiner, (struct piece){time, value, row, (uint16_t)column}, &site.timed);
}

void tally_join(tally *sum, const execution_log *log, int64_t now, bool is_last)
{
    (is_last ? joiner_finish : joiner_join)(sum->joiner, log, now);
}

static uint64_t import_python_frame(profile *to, const profile *from, uint64_t offset)
{
    struct profile_function function = *profile_function(from, (uint32_t)(offset >> 32));

    function.name = profile_add_string(to, profile_string(from, function.name));
    function.filename = profile_add_string(to, profile_string(from, function.filename));
    return python_offset(profile_add_function(to, &function), (uint32_t)offset);
}

struct tally_site tally_import(tally *sum, const tally *from, struct tally_site site)
{
    struct tally_frame frames[MAX_KERNEL_FRAMES + MAX_FRAMES];
    size_t size, count;
    const uint32_t *stack = interner_get(from->stacks, site.stack, &size);
    size_t depth = size / sizeof *stack - 1;
    const struct profile_label *old = profile_labels(from->profile, site.labels, &count);
    g_autofree struct profile_label *labels = g_memdup2(old, count * sizeof *old);

    for (size_t i = 0; i < depth; i++) {
        frames[i] = frame_at(from, stack[i]);
        const struct image *image = &g_array_index(from->images, struct image, frames[i].image);

        frames[i].image = tally_add_image(sum, image);
        if (image->kind == IMAGE_PYTHON)
            frames[i].offset = import_python_frame(sum->profile, from->profile, frames[i].offset);
    }
    for (size_t i = 0; i < count; i++) {
        labels[i].key = profile_add_string(sum->profile, profile_string(from->profile, old[i].key));
        labels[i].text =
            profile_add_string(sum->profile, profile_string(from->profile, old[i].text));
    }
    for (size_t i = 0; i < MAX_ENCLOSING && site.timed.key[i]; i++)
        site.timed.op[i] =
            profile_add_string(sum->profile, profile_string(from->profile, site.timed.op[i]));
    return (struct tally_site){tally_add_stack(sum, frames, depth, stack[depth]),
                               profile_add_labels(sum->profile, labels, count), site.timed};
}

void tally_warn(tally *sum, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    uint32_t index;

    va_start(arguments, format);
    g_vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!interner_find(sum->warnings, text, strlen(text), &index)) {
        if (interner_count(sum->warnings) >= MAX_WARNINGS - 1)
            g_strlcpy(text, "there were more kinds of warning than these", sizeof text);
        index = interner_add(sum->warnings, text, strlen(text));
    }
    sum->warning_counts[index]++;
}

void tally_add_fact(tally *sum, const char *kind, const char *name, int64_t value)
{
    profile_add_fact(sum->profile, sum->id, kind, name, value);
}

static int compare_frames(const void *left, const void *right, void *sum)
{
    struct tally_frame a = frame_at(sum, *(const uint32_t *)left);
    struct tally_frame b = frame_at(sum, *(const uint32_t *)right);

    if (a.image != b.image)
        return a.image < b.image ? -1 : 1;
    return (a.offset > b.offset) - (a.offset < b.offset);
}

/* Each frame's location in the profile. */
static uint32_t *resolve_frames(tally *sum, symbolizer *names)
{
    uint32_t count = key_set_count(sum->frames);
    uint32_t *location_of = g_new(uint32_t, count);
    g_autofree uint32_t *order = g_new(uint32_t, count);
    g_autofree uint32_t *locations = g_new(uint32_t, count);
    g_autofree uint64_t *offsets = g_new(uint64_t, count);
    const struct image *images = (const struct image *)sum->images->data;

    if (sum->program != NO_IMAGE)
        symbolizer_resolve(names, sum->profile, &images[sum->program], NULL, NULL, 0);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    g_qsort_with_data(order, (int)count, sizeof *order, compare_frames, sum);
    for (uint32_t first = 0, end; first < count; first = end) {
        uint32_t image = frame_at(sum, order[first]).image;

        for (end = first; end < count && frame_at(sum, order[end]).image == image; end++)
            offsets[end] = frame_at(sum, order[end]).offset;
        symbolizer_resolve(names, sum->profile, &images[image], offsets + first, locations + first,
                           end - first);
        for (uint32_t i = first; i < end; i++)
            location_of[order[i]] = locations[i];
    }
    return location_of;
}

/*
 * How many frames at the leaf end are ours, the tracepoint's and the scheduler's, through which
 * every wait passes. A timer's tick in the scheduler has none of ours, and keeps its frames.
 */
static size_t tracing_frames(const tally *sum, const uint32_t *frames, size_t depth,
                             const uint32_t *location_of)
{
    size_t count = 0;

    for (size_t i = 0; sum->rows.has_wall_time && i < MIN(depth, MAX_TRACING_FRAMES); i++) {
        uint32_t image = frame_at(sum, frames[i]).image;
        if (g_array_index(sum->images, struct image, image).kind != IMAGE_KERNEL)
            break;
        const char *name = profile_location_name(sum->profile, location_of[frames[i]]);
        if (count ? g_str_has_prefix(name, "schedule") : i && strcmp(name, "__schedule") == 0)
            count = i + 1;
        else if (count)
            break;
    }
    return count;
}

static uint32_t resolve_stack(tally *sum, uint32_t stack, const uint32_t *location_of)
{
    uint32_t locations[MAX_KERNEL_FRAMES + MAX_FRAMES + 1];
    size_t size, count = 0;
    const uint32_t *frames = interner_get(sum->stacks, stack, &size);
    size_t depth = size / sizeof *frames - 1;

    for (size_t i = tracing_frames(sum, frames, depth, location_of); i < depth; i++) {
        uint32_t location = location_of[frames[i]];
        /* Nameless kernel frames in a row are one. */
        if (!count || location != locations[count - 1] ||
            strcmp(profile_location_name(sum->profile, location), "[kernel]") != 0)
            locations[count++] = location;
    }
    if (frames[depth] == END_GO_SCHEDULER) {
        locations[count++] = profile_add_named_location(sum->profile, "[Go scheduler]", NO_MAPPING);
    } else if (frames[depth] != END_WHOLE) {
        g_autofree char *name =
            g_strconcat(FRAME_INCOMPLETE_PREFIX, end_reasons[frames[depth]], "]", NULL);
        locations[count++] = profile_add_named_location(sum->profile, name, NO_MAPPING);
    }
    return profile_add_stack(sum->profile, locations, count);
}

/* A value with no times of its own has those of its row's spans, or else of its site's samples. */
static void find_times(const tally *sum, uint32_t row, guint type, GArray *parts)
{
    struct row_key key = rows_key(&sum->rows, row);

    key.state = THREAD_RUNNING;
    if (profile_values(sum->profile, row)[type] <= 0)
        g_array_set_size(parts, 0);
    else if (!time_log_get(sum->times, row, type, sum->epoch, parts) &&
             !(sum->rows.has_wall_time &&
               time_log_get(sum->times, row, (guint)sum->wall_column, sum->epoch, parts)) &&
             rows_find(&sum->rows, key, &row))
        time_log_get(sum->times, row, 0, sum->epoch, parts);
}

static void resolve_times(tally *sum)
{
    profile *p = sum->profile;
    g_autoptr(GPtrArray) parts = profile_parts_new(p);
    time_store *store = time_store_new(time_log_resolution(sum->times), sum->origin + sum->epoch);

    store->origin = time_store_slot_start(store, p->time_nanos);
    time_store_add_window(store,
                          (struct time_range){p->time_nanos, p->time_nanos + p->duration_nanos});
    for (guint row = 0; row < p->samples->len; row++) {
        for (guint type = 0; type < parts->len; type++)
            find_times(sum, row, type, parts->pdata[type]);
        profile_sample(p, row)->times = time_store_add(store, (GArray **)parts->pdata, parts->len);
    }
    p->times = store;
    g_clear_pointer(&sum->times, time_log_free);
    profile_note_resolution(p);
}

profile *tally_resolve(tally *sum, symbolizer *names)
{
    profile *p = sum->profile;
    g_autofree uint32_t *location_of = resolve_frames(sum, names);
    g_autofree uint32_t *stack_of = g_new(uint32_t, interner_count(sum->stacks));

    for (uint32_t i = 0; i < interner_count(sum->stacks); i++)
        stack_of[i] = resolve_stack(sum, i, location_of);
    for (guint i = 0; i < p->samples->len; i++)
        profile_sample(p, i)->stack = stack_of[profile_sample(p, i)->stack];
    for (uint32_t i = 0; i < interner_count(sum->warnings); i++) {
        g_autofree char *count = text_count(sum->warning_counts[i]);
        profile_warn(p, "%s (%s sample%s)", (const char *)interner_get(sum->warnings, i, NULL),
                     count, sum->warning_counts[i] == 1 ? "" : "s");
    }
    if (sum->times)
        resolve_times(sum);
    symbolizer_trim(names);
    return g_steal_pointer(&sum->profile);
}
