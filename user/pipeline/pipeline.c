#include "pipeline/pipeline.h"

#include "base/clock.h"
#include "pipeline/exits.h"
#include "pipeline/labels.h"
#include "profile/facts.h"
#include "registers.h"

#include <inttypes.h>

/* A stage that takes part. */
struct member {
    const struct stage *stage;
    void *state;
    void (*enrich)(void *state, struct sample *sample);
    bool (*admit)(void *state, struct sample *sample);
    void (*collect)(void *state, const struct sample *sample);
};

/* The pages that have come ahead of a sample. */
struct lane {
    memory *pages;
    uint64_t time;
};

struct pipeline {
    struct recording *in;
    GArray *members;
    labeller *labeller;
    GArray *lanes;
    exits *exits;
    uint64_t damaged_records; /* in this tally, besides samples */
    struct sample sample;
};

#define FOR_EACH_MEMBER(line, member, function)                                                    \
    for (const struct member *member = (const struct member *)(line)->members->data;               \
         member < (const struct member *)(line)->members->data + (line)->members->len; member++)   \
        if (member->function)

static void clear_lane(void *lane)
{
    memory_free(((struct lane *)lane)->pages);
}

static bool add_member(pipeline *line, struct member member, GError **error)
{
    GError *failure = NULL;

    member.state = member.stage->create(line->in, &failure);
    if (member.state)
        g_array_append_val(line->members, member);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

pipeline *pipeline_new(struct recording *in, const struct stages *table, GError **error)
{
    pipeline *line = g_new0(pipeline, 1);
    bool is_sound = true;

    line->in = in;
    in->executions = execution_log_new();
    line->members = g_array_new(FALSE, FALSE, sizeof(struct member));
    line->labeller = labeller_new();
    line->exits = exits_new();
    line->lanes = g_array_new(FALSE, TRUE, sizeof(struct lane));
    g_array_set_clear_func(line->lanes, clear_lane);
    for (const struct enricher *const *each = table->enrichers; is_sound && *each; each++)
        is_sound = add_member(
            line,
            (struct member){&(*each)->stage, .enrich = (*each)->enrich, .admit = (*each)->admit},
            error);
    for (const struct collector *const *each = table->collectors; is_sound && *each; each++)
        is_sound =
            add_member(line, (struct member){&(*each)->stage, .collect = (*each)->collect}, error);
    if (!is_sound)
        g_clear_pointer(&line, pipeline_free);
    return line;
}

void pipeline_free(pipeline *line)
{
    if (!line)
        return;
    FOR_EACH_MEMBER (line, member, stage->destroy)
        member->stage->destroy(member->state);
    g_array_unref(line->members);
    labeller_free(line->labeller);
    exits_free(line->exits);
    g_clear_pointer(&line->in->executions, execution_log_free);
    g_array_unref(line->lanes);
    g_free(line);
}

bool pipeline_attach(pipeline *line, GError **error)
{
    FOR_EACH_MEMBER (line, member, stage->attach)
        if (!member->stage->attach(member->state, error))
            return false;
    return true;
}

void pipeline_prepare(pipeline *line)
{
    FOR_EACH_MEMBER (line, member, stage->prepare)
        member->stage->prepare(member->state);
}

void pipeline_start(pipeline *line, int64_t time)
{
    FOR_EACH_MEMBER (line, member, stage->start)
        member->stage->start(member->state, time);
}

void pipeline_change(pipeline *line, process *target, const struct change *change)
{
    FOR_EACH_MEMBER (line, member, stage->change)
        member->stage->change(member->state, target, change);
}

int64_t pipeline_poll(pipeline *line)
{
    int64_t longest = INT64_MAX;

    FOR_EACH_MEMBER (line, member, stage->poll) {
        int64_t wanted = member->stage->poll(member->state);
        longest = MIN(longest, wanted);
    }
    return longest;
}

void pipeline_upkeep(pipeline *line)
{
    int64_t now = kernel_now();

    FOR_EACH_MEMBER (line, member, stage->upkeep)
        member->stage->upkeep(member->state);
    tally_join(line->in->sum, line->in->executions, now, false);
    execution_log_turn(line->in->executions, now);
}

void pipeline_stop(pipeline *line, int64_t time)
{
    FOR_EACH_MEMBER (line, member, stage->stop)
        member->stage->stop(member->state, time);
}

void pipeline_cut(pipeline *line, int64_t time, tally *next)
{
    FOR_EACH_MEMBER (line, member, stage->cut)
        member->stage->cut(member->state, time, next);
    tally_join(line->in->sum, line->in->executions, time, true);
    execution_log_cut(line->in->executions, time, tally_profile(line->in->sum),
                      tally_id(line->in->sum));
    if (line->damaged_records)
        profile_warn(tally_profile(line->in->sum),
                     "%" PRIu64
                     " records other than samples were damaged, which is a fault in opscope",
                     line->damaged_records);
    line->damaged_records = 0;
}

uint32_t pipeline_add_image(tally *sum, process *target, const struct mapping *mapping)
{
    struct image image = {.kind = IMAGE_UNKNOWN};

    if (mapping == &python_mapping) {
        image.kind = IMAGE_PYTHON;
    } else if (mapping) {
        image.kind = mapping->file ? IMAGE_ELF : mapping->is_lost ? IMAGE_LOST : IMAGE_GENERATED;
        image.file = mapping->file;
        image.path = mapping->path;
        image.root = process_get_root(target);
        image.jit = mapping_is_generated(mapping) ? process_jit_sources(target) : NULL;
    }
    return tally_add_image(sum, &image);
}

static uint32_t add_stack(const struct sample *sample)
{
    struct tally_frame frames[MAX_KERNEL_FRAMES + MAX_FRAMES];
    const struct user_stack *stack = &sample->stack;
    tally *sum = sample->sum;
    size_t count = sample->kernel_count;
    uint32_t image = count ? tally_add_image(sum, &(struct image){.kind = IMAGE_KERNEL}) : 0;

    for (size_t i = 0; i < count; i++)
        frames[i] = (struct tally_frame){sample->kernel[i] - (i > 0), image};
    for (size_t i = 0; i < stack->count; i++) {
        const struct mapping *mapping = sample->mapping[i];
        uint64_t pc = mapping ? stack->frame[i].pc : 0;

        if (i == 0 || mapping != sample->mapping[i - 1])
            image = pipeline_add_image(sum, sample->process, mapping);
        if (mapping && !mapping_is_generated(mapping))
            pc = mapping_offset_of(mapping, pc);
        frames[count++] = (struct tally_frame){pc, image};
    }
    /* A kernel thread's stack is all there is, so without it nothing is known. */
    return tally_add_stack(sum, frames, count,
                           count == 0 && stack->end == END_WHOLE ? END_UNREADABLE : stack->end);
}

static void find_process(pipeline *line, struct sample *sample)
{
    sample->process = tracker_process_for(line->in->processes, sample->head,
                                          sample->stack.count > 0, &sample->is_mapped);
}

static void add_executions(struct sample *sample)
{
    struct open_executions *timed = &sample->site.timed;
    size_t count = 0;

    for (size_t i = 0; i < sample->context.count; i++) {
        const struct open_name *open = &sample->context.entry[i];

        if (!open->execution || !open->name || !open->name->text)
            continue;
        if (count == MAX_ENCLOSING) {
            tally_warn(sample->sum,
                       "timed ops are nested more than %d deep, so 'opscope slow' cannot explain "
                       "the inner ones",
                       MAX_ENCLOSING);
            return;
        }
        timed->key[count] = open->execution;
        timed->op[count++] = profile_add_string(tally_profile(sample->sum), open->name->text);
    }
}

static void enrich(pipeline *line, struct sample *sample, const memory *pages, tally *sum)
{
    sample->pages = pages;
    sample->sum = sum;
    FOR_EACH_MEMBER (line, member, enrich)
        member->enrich(member->state, sample);
    if (!sample->is_mapped)
        tally_warn(sum,
                   "a process's mappings are unknown: it exited or called exec before they could "
                   "be read, or the kernel's mmap records overflowed");
    sample->site = (struct tally_site){add_stack(sample), labeller_add(line->labeller, sample)};
    add_executions(sample);
}

static memory *pages_for(pipeline *line, const struct record_header *record)
{
    g_array_set_size(line->lanes, MAX(line->lanes->len, record->lane + 1));
    struct lane *lane = &g_array_index(line->lanes, struct lane, record->lane);

    if (!lane->pages)
        lane->pages = memory_new();
    if (lane->time != record->time)
        memory_clear(lane->pages);
    lane->time = record->time;
    return lane->pages;
}

/* A sample of a process that is freeing its memory is given the stack that it exited with. */
static const memory *recall_exit(pipeline *line, struct sample *sample, struct thread_sample *made)
{
    const struct last_state *last =
        sample->head->end == END_EXITING ? exits_find(line->exits, sample->head) : NULL;
    const process *target = last ? tracker_find(line->in->processes, sample->head->pid) : NULL;

    if (!target || !target->mappings->len)
        return pages_for(line, &sample->head->header);
    const struct section *cgroup = sample_section(sample, SECTION_CGROUP, NULL);
    struct thread_record thread = last->thread;

    thread.cgroup = cgroup && cgroup->words ? *(const __u64 *)(cgroup + 1) : 0;
    size_t size = sample_of_thread(made, &thread, sample->kernel, sample->kernel_count);
    made->head.header = sample->head->header;
    made->head.event = sample->head->event;
    made->head.signature = sample->head->signature;
    return sample_parse(sample, &made->head.header, size) ? last->pages : NULL;
}

static bool is_admitted(pipeline *line, struct sample *sample)
{
    FOR_EACH_MEMBER (line, member, admit)
        if (!member->admit(member->state, sample))
            return false;
    return true;
}

static bool take_sample(pipeline *line, const struct record_header *record, size_t size)
{
    struct sample *sample = &line->sample;
    struct thread_sample made;
    const memory *pages =
        sample_parse(sample, record, size) ? recall_exit(line, sample, &made) : NULL;

    if (!pages)
        return false;
    find_process(line, sample);
    if (!is_admitted(line, sample)) {
        line->in->unwanted_samples += record->kind == RECORD_SAMPLE;
        return true;
    }
    enrich(line, sample, pages, line->in->sum);
    FOR_EACH_MEMBER (line, member, collect)
        member->collect(member->state, sample);
    return true;
}

static bool take_record(pipeline *line, const struct record_header *record, size_t size)
{
    const struct memory_record *page = (const struct memory_record *)record;
    bool is_known = false;

    switch (record->kind) {
    case RECORD_SAMPLE:
    case RECORD_EVENT:
    case RECORD_WAIT_SITE:
    case RECORD_WAKER:
        return take_sample(line, record, size);
    case RECORD_MEMORY:
        if (size != sizeof *page || record->lane >= MAX_LANES)
            return false;
        memory_add(pages_for(line, record), page->address, page->bytes);
        return true;
    case RECORD_LAST_SITE:
    case RECORD_LAST_MEMORY:
        return exits_take(line->exits, record, size);
    case RECORD_EXEC:
    case RECORD_JOIN:
    case RECORD_EXIT:
        if (size != sizeof(struct process_record))
            return false;
        tracker_note(line->in->processes, (const struct process_record *)record);
        is_known = true;
        break;
    default:
        break;
    }
    FOR_EACH_MEMBER (line, member, stage->record)
        is_known |= member->stage->record(member->state, record, size);
    return is_known;
}

void pipeline_take(pipeline *line, const struct record_header *record, size_t size)
{
    if (take_record(line, record, size))
        return;
    if (record->kind == RECORD_SAMPLE)
        line->in->damaged_samples++;
    else
        line->damaged_records++;
}

/* Up to the first page that cannot be read. */
static void copy_pages(memory *pages, uint32_t tid, uint64_t from, uint64_t size)
{
    uint8_t bytes[MEMORY_PAGE];

    for (uint64_t at = from - from % MEMORY_PAGE;
         at < from + size && procfs_read_memory(tid, at, bytes, sizeof bytes); at += MEMORY_PAGE)
        memory_add(pages, at, bytes);
}

bool pipeline_locate(pipeline *line, const struct thread_record *thread, tally *sum,
                     struct tally_site *site)
{
    g_autoptr(memory) pages = memory_new();
    struct sample *sample = &line->sample;
    struct thread_sample made;
    size_t made_size = sample_of_thread(&made, thread, thread->kernel, thread->kernel_count);
    uint64_t sp = thread->registers[REG_SP];
    uint64_t thread_pointer = made.head.thread_pointer;
    uint64_t size = stack_size_above(sp, thread->main_stack_top, thread_pointer);

    made.head.flags |= size > MAX_STACK_COPY ? SAMPLE_COPY_CUT : 0;
    if (!sample_parse(sample, &made.head.header, made_size))
        return false;
    find_process(line, sample);
    if (sample->stack.count)
        copy_pages(pages, made.head.tid, sp, MIN(size, MAX_STACK_COPY));
    for (guint i = 0; sample->stack.count && i < sample->process->copies->len; i++) {
        int32_t offset = g_array_index(sample->process->copies, struct library_copy, i).slot_offset;
        copy_pages(pages, made.head.tid, thread_pointer + (uint64_t)offset, 8 * (1 + SLOT_LEVELS));
    }
    enrich(line, sample, pages, sum);
    *site = sample->site;
    return true;
}
