#include "formats/perf_read.h"

#include "base/error.h"
#include "base/sum.h"
#include "formats/lines.h"
#include "formats/perf_line.h"
#include "formats/read_limit.h"
#include "profile/facts.h"
#include "profile/ops.h"
#include "profile/times.h"

#include <inttypes.h>
#include <string.h>

#define MOST_EVENTS 256
#define LONGEST_HEAD 512 /* of a sample's line, up to its time */
#define UNKNOWN "[unknown]"
#define SIDE_BAND "PERF_RECORD_" /* what --show-mmap-events and its like add */
#define LOWEST_KERNEL_ADDRESS 0xff00000000000000

struct event {
    string_id name;
    bool is_clock; /* its periods are nanoseconds */
    bool has_periods;
};

/* A profile's sample types must be known before its first sample, so these wait until the end. */
struct pending {
    struct profile_sample site;
    uint32_t event;
    int64_t period;
    int64_t time;
};

typedef struct reader {
    profile *p;
    size_t limit;
    GArray *events;  /* struct event */
    GArray *pending; /* struct pending */
    interner *files; /* in the order of the profile's mappings */
    GString *line;
    int64_t first_time, last_time, lost;

    /* The last pending sample, while frames may follow. */
    bool is_open;
    GArray *stack;      /* uint32_t, leaf first */
    GString *own_frame; /* on the sample's line; it counts only without a call graph */
    GArray *inlined;    /* struct profile_line: frames that wait for the one that holds them */
    uint64_t inlined_at;
} reader;

static void clear_reader(reader *r)
{
    profile_free(r->p);
    g_array_unref(r->events);
    g_array_unref(r->pending);
    interner_free(r->files);
    g_string_free(r->line, TRUE);
    g_array_unref(r->stack);
    g_string_free(r->own_frame, TRUE);
    g_array_unref(r->inlined);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(reader, clear_reader)

static bool check_memory(const reader *r, size_t more, GError **error)
{
    size_t per_sample = 2 * sizeof(struct pending) + (1 + r->events->len) * sizeof(int64_t);

    return profile_memory(r->p) + interner_memory(r->files) + more + r->pending->len * per_sample +
                   (r->stack->len + (size_t)r->inlined->len) * sizeof(struct profile_line) <=
               read_limit_memory(r->limit) ||
           fail_too_much_memory(r->limit, error);
}

static uint32_t mapping_of(reader *r, const char *file)
{
    uint32_t index = interner_add(r->files, file, strlen(file));

    if (index == r->p->mappings->len)
        profile_add_mapping(r->p,
                            &(struct profile_mapping){.filename = profile_add_string(r->p, file),
                                                      .flags = MAPPING_HAS_FUNCTIONS});
    return index;
}

static void end_location(reader *r, uint32_t mapping)
{
    if (r->inlined->len == 0)
        return;
    struct profile_location head = {.mapping = mapping, .line_count = r->inlined->len};
    uint32_t location = profile_add_location(r->p, &head, (void *)r->inlined->data);

    g_array_append_val(r->stack, location);
    g_array_set_size(r->inlined, 0);
}

static bool is_known(const char *field)
{
    return *field && strcmp(field, UNKNOWN) != 0;
}

/* Code with no symbol goes by its file, as its address would differ from run to run. */
static string_id name_of(profile *p, const struct perf_frame_line *frame)
{
    if (is_known(frame->symbol) || !is_known(frame->file))
        return profile_add_string(p, *frame->symbol ? frame->symbol : UNKNOWN);
    g_autofree char *base = g_path_get_basename(frame->file);
    g_autofree char *name = g_strdup_printf(*base == '[' ? "%s" : "[%s]", base);

    return profile_add_string(p, name);
}

/*
 * It goes by address, to cover modules and BPF programs. A broken user stack can yield any address,
 * so a kernel frame must be the leaf or follow another kernel frame.
 */
static bool is_in_kernel(const reader *r, const struct perf_frame_line *frame)
{
    return frame->address >= LOWEST_KERNEL_ADDRESS && frame->address != UINT64_MAX &&
           (r->stack->len == 0 ||
            location_is_kernel(r->p, g_array_index(r->stack, uint32_t, r->stack->len - 1)));
}

static void add_frame(reader *r, const struct perf_frame_line *frame)
{
    struct profile_function function = {.name = name_of(r->p, frame)};
    struct profile_line line = {profile_add_function(r->p, &function)};

    if (frame->address != r->inlined_at)
        end_location(r, NO_MAPPING);
    r->inlined_at = frame->address;
    g_array_append_val(r->inlined, line);
    if (is_in_kernel(r, frame) && !frame->is_inlined)
        end_location(r, mapping_of(r, MAPPING_KERNEL_PREFIX ".kallsyms]"));
    else if (!frame->is_inlined)
        end_location(r, is_known(frame->file) ? mapping_of(r, frame->file) : NO_MAPPING);
}

static void end_sample(reader *r)
{
    struct perf_frame_line frame;

    if (!r->is_open)
        return;
    if (r->stack->len + r->inlined->len == 0 && perf_line_parse_frame(r->own_frame->str, &frame))
        add_frame(r, &frame);
    end_location(r, NO_MAPPING);
    g_array_index(r->pending, struct pending, r->pending->len - 1).site.stack =
        profile_add_stack(r->p, (const uint32_t *)r->stack->data, r->stack->len);
    g_array_set_size(r->stack, 0);
    r->is_open = false;
}

static uint32_t labels_of(profile *p, const struct perf_sample_line *sample)
{
    struct profile_label labels[3];
    size_t count = 0;

    if (*sample->command) {
        labels[count] = (struct profile_label){profile_add_string(p, LABEL_THREAD_NAME)};
        labels[count++].text = profile_add_string(p, sample->command);
    }
    if (sample->pid > 0)
        labels[count++] =
            (struct profile_label){profile_add_string(p, LABEL_PID), .number = sample->pid};
    if (sample->tid > 0)
        labels[count++] =
            (struct profile_label){profile_add_string(p, LABEL_TID), .number = sample->tid};
    return profile_add_labels(p, labels, count);
}

static uint32_t event_of(reader *r, const struct perf_sample_line *sample)
{
    const char *name = *sample->event ? sample->event : "events";
    struct event event = {profile_add_string(r->p, name), .has_periods = sample->period >= 0};
    uint32_t index = 0;

    event.is_clock = event.has_periods &&
                     (g_str_has_prefix(name, "cpu-clock") || g_str_has_prefix(name, "task-clock"));
    while (index < r->events->len &&
           g_array_index(r->events, struct event, index).name != event.name)
        index++;
    if (index == r->events->len)
        g_array_append_val(r->events, event);
    return index;
}

static void note_side_band(reader *r, const char *text)
{
    static const char loss[] = SIDE_BAND "LOST lost ";

    if (g_str_has_prefix(text, loss))
        add_saturating(&r->lost, MAX(g_ascii_strtoll(text + strlen(loss), NULL, 10), 0));
}

static bool start_sample(reader *r, const struct perf_sample_line *sample, GError **error)
{
    const char *text = *sample->event ? sample->event : sample->rest + strspn(sample->rest, " ");
    const char *frame = perf_line_find_frame(sample->rest);

    end_sample(r);
    if (g_str_has_prefix(text, SIDE_BAND)) {
        note_side_band(r, text);
        return true;
    }
    /* The first mapping stands for the main program. */
    if (r->pending->len == 0)
        mapping_of(r, sample->command);
    struct pending pending = {
        {.labels = labels_of(r->p, sample)}, event_of(r, sample), sample->period, sample->time};
    if (r->events->len > MOST_EVENTS)
        return fail(error, "there are more than %d kinds of event; record fewer", MOST_EVENTS);
    if ((pending.period >= 0) != g_array_index(r->events, struct event, pending.event).has_periods)
        return fail(error, "only some samples of its event have a period; print all in one way");
    g_array_append_val(r->pending, pending);
    g_string_assign(r->own_frame, frame ? frame : "");
    r->first_time = MIN(r->first_time, sample->time);
    r->last_time = MAX(r->last_time, sample->time);
    r->is_open = true;
    return true;
}

static bool parse_line(reader *r, GError **error)
{
    char *line = g_strchomp(r->line->str);
    struct perf_sample_line sample;
    struct perf_frame_line frame;

    if (!*line || *line == '#')
        return true;
    /* A tab starts a frame, but text that was pasted may have blanks in its place. */
    if (*line != '\t' && perf_line_parse_sample(line, &sample))
        return start_sample(r, &sample, error);
    if (r->is_open && perf_line_parse_frame(line, &frame)) {
        add_frame(r, &frame);
        return true;
    }
    return perf_line_is_source(line) || g_str_has_prefix(line, SIDE_BAND) ||
           fail(error, "it is neither a sample nor a frame of perf script; use its default fields, "
                       "and keep its standard error out of the file");
}

static uint32_t main_event(const reader *r)
{
    for (uint32_t i = 0; i < r->events->len; i++)
        if (g_array_index(r->events, struct event, i).is_clock)
            return i;
    return 0;
}

/*
 * Fills in each event's column. A main event without periods shares the column of the samples,
 * unless it is a tracepoint.
 */
static void add_types(reader *r, uint32_t main, int *columns)
{
    profile *p = r->p;

    profile_add_sample_type(p, TYPE_SAMPLES, "count");
    for (uint32_t i = 0; i < r->events->len; i++) {
        const struct event *event = &g_array_index(r->events, struct event, i);
        bool is_tracepoint = strchr(profile_string(p, event->name), ':') != NULL;

        columns[i] =
            i == main && !event->has_periods && !is_tracepoint ? 0 : (int)p->sample_types->len;
        if (columns[i])
            profile_add_sample_type(
                p, i == main && event->is_clock ? TYPE_CPU : profile_string(p, event->name),
                event->is_clock ? "nanoseconds" : "count");
    }
    p->period_type = *profile_sample_type(p, columns[main]);
    p->default_sample_type = p->period_type.type;
}

/* perf's clock counts from the boot, which is not known, so times start at 0. */
static void start_times(profile *p)
{
    if (p->duration_nanos == 0 || p->duration_nanos >= LATEST_INSTANT / 2 ||
        p->sample_types->len > MAX_TIMED_TYPES)
        return;
    p->times = time_store_new(USUAL_RESOLUTION, 0);
    time_store_add_window(p->times, (struct time_range){0, p->duration_nanos});
}

static void time_last_sample(profile *p, int64_t time, GPtrArray *parts)
{
    guint last = p->samples->len - 1;
    int64_t start = time_store_slot_start(p->times, MIN(time, p->duration_nanos - 1));

    for (guint type = 0; type < parts->len; type++) {
        struct timed_value part = {start, start + USUAL_RESOLUTION, profile_values(p, last)[type]};

        g_array_append_vals(g_array_set_size(parts->pdata[type], 0), &part, part.value > 0);
    }
    profile_sample(p, last)->times = time_store_add(p->times, (GArray **)parts->pdata, parts->len);
}

static void add_samples(reader *r)
{
    profile *p = r->p;
    uint32_t main = main_event(r);
    int columns[MOST_EVENTS] = {0};

    add_types(r, main, columns);
    p->duration_nanos = r->last_time - r->first_time;
    start_times(p);
    g_autoptr(GPtrArray) parts = profile_parts_new(p);
    for (guint i = 0; i < r->pending->len; i++) {
        const struct pending *sample = &g_array_index(r->pending, struct pending, i);
        int64_t *values = profile_add_sample(p, sample->site.stack, sample->site.labels);

        values[0] = sample->event == main;
        values[columns[sample->event]] = sample->period >= 0 ? sample->period : 1;
        if (p->times)
            time_last_sample(p, sample->time - r->first_time, parts);
    }
    p->period = profile_total(p, columns[main]) / MAX(profile_total(p, 0), 1);
    profile_compact(p);
    if (r->lost)
        profile_warn(p, "perf lost %" PRId64 " events", r->lost);
}

bool perf_text_is_likely(GBytes *text)
{
    struct lines lines = lines_of(text);
    struct perf_sample_line sample;
    const char *line;
    size_t size;

    while (lines_next(&lines, &line, &size)) {
        g_autofree char *head = g_strndup(line, MIN(size, LONGEST_HEAD));

        if (*g_strchomp(head) && *head != '#')
            return perf_line_parse_sample(head, &sample) && !strchr(sample.command, ';');
    }
    return false;
}

profile *perf_text_decode(GBytes *text, size_t limit, GError **error)
{
    struct lines lines = lines_of(text);
    const char *line;
    size_t size;
    g_auto(reader) r = {
        .p = profile_new(),
        .limit = limit,
        .events = g_array_new(FALSE, FALSE, sizeof(struct event)),
        .pending = g_array_new(FALSE, FALSE, sizeof(struct pending)),
        .files = interner_new(),
        .line = g_string_new(NULL),
        .first_time = INT64_MAX,
        .stack = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .own_frame = g_string_new(NULL),
        .inlined = g_array_new(FALSE, FALSE, sizeof(struct profile_line)),
    };

    while (lines_next(&lines, &line, &size)) {
        /* A line is copied while it is read, and its names twice more. */
        if (!check_memory(&r, 3 * size, error) || !lines_copy(&lines, line, size, r.line, error))
            return NULL;
        if (!parse_line(&r, error)) {
            g_prefix_error(error, "line %zu: ", lines.number);
            return NULL;
        }
    }
    end_sample(&r);
    if (r.pending->len == 0)
        return fail_null(error, "it has no samples; see whether perf recorded any");
    if (!check_memory(&r, 0, error))
        return NULL;
    add_samples(&r);
    lines_warn(&lines, r.p);
    return g_steal_pointer(&r.p);
}
