#include "record/recorder.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "profile/facts.h"
#include "record/labels.h"
#include "record/stacks.h"
#include "record/tracker.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define POLL_INTERVAL (25 * MILLISECOND)
#define UPKEEP_INTERVAL (500 * MILLISECOND)

/* The pages that have come ahead of a sample. */
struct lane {
    memory *memory;
    uint64_t time;
};

struct recorder {
    int64_t period;
    enum unwind_mode unwind_mode;
    capture *source;
    tracker *tracker;
    publisher *tables;
    labeller *labeller;
    GArray *lanes;
    GArray *exits; /* struct pollfd, on the named processes */
    uint32_t first_pid;
    bool is_behind;
    bool is_stopped;
    bool saw_library;
    int64_t next_upkeep;

    tally *sum;
    int64_t began_at; /* the tally */
    int64_t stopped_at;
    uint64_t delivered;        /* since the start */
    struct counters accounted; /* in earlier tallies */
    unsigned new_cpus;

    struct user_stack stack;
    struct open_names open;
};

static void clear_lane(void *lane)
{
    memory_free(((struct lane *)lane)->memory);
}

static memory *memory_for(recorder *r, const struct record_header *record)
{
    g_array_set_size(r->lanes, MAX(r->lanes->len, record->lane + 1));
    struct lane *lane = &g_array_index(r->lanes, struct lane, record->lane);

    if (!lane->memory)
        lane->memory = memory_new();
    if (lane->time != record->time)
        memory_clear(lane->memory);
    lane->time = record->time;
    return lane->memory;
}

static void read_ops(recorder *r, const struct stack_source *from, const process *target)
{
    const struct sample_record *head = from->sample->head;

    r->open.count = 0;
    r->open.is_unknown = false;
    r->saw_library |= target->copies->len > 0;
    /* Late in an exec there are no ops: the old program's are over. */
    if ((head->flags & SAMPLE_NO_MEMORY) || head->end == END_EXEC)
        return;
    if (!from->target || head->end == END_EXITING)
        r->open.is_unknown = target->mappings->len ? target->copies->len > 0 : r->saw_library;
    else
        slots_read(&r->open, from->sample, from->pages, target, r->sum);
}

static struct tally_site add_site(recorder *r, const struct sample *sample)
{
    bool is_known;
    process *target = tracker_process_for(r->tracker, sample->head, &is_known);
    struct stack_source from = {sample, memory_for(r, &sample->head->header),
                                is_known ? target : NULL, r->tables, r->unwind_mode};

    stack_complete(&r->stack, &from);
    read_ops(r, &from, target);
    if (!is_known)
        tally_warn(r->sum,
                   "what a process had mapped is unknown: it ended before it could be read, "
                   "or the kernel's reports of changes overflowed");
    else if (r->stack.count && !target->needs_snapshot)
        publisher_update(r->tables, target, sample->head);
    return (struct tally_site){
        stack_add(r->sum, &r->stack, &from),
        labeller_add(r->labeller, r->sum, &r->open, &r->stack, sample->head)};
}

static void take_record(void *context, const struct record_header *record, size_t size)
{
    const struct memory_record *page = (const struct memory_record *)record;
    recorder *r = context;
    struct sample sample;

    if (record->kind == RECORD_MEMORY) {
        memory_add(memory_for(r, record), page->address, page->bytes);
    } else if (record->kind == RECORD_EXEC) {
        tracker_note_exec(r->tracker, (const struct process_record *)record);
    } else if (record->kind == RECORD_EXIT) {
        tracker_note_exit(r->tracker, (const struct process_record *)record);
    } else if (sample_parse(&sample, record, size)) {
        tally_add_sample(r->sum, add_site(r, &sample));
        r->delivered++;
    }
}

static bool take_change(void *context, const struct change *change)
{
    return tracker_apply(((recorder *)context)->tracker, change);
}

static void close_exit(void *exit)
{
    close(((struct pollfd *)exit)->fd);
}

static bool attach(recorder *r, const struct recorder_options *options, GError **error)
{
    for (guint i = 0; i < options->pids->len; i++) {
        uint32_t pid = g_array_index(options->pids, uint32_t, i);
        struct pollfd exit = {(int)syscall(SYS_pidfd_open, pid, 0), POLLIN, 0};

        if (exit.fd < 0)
            return fail(error, "cannot attach to process %u: %s; check it with ps", pid,
                        g_strerror(errno));
        g_array_append_val(r->exits, exit);
        if (!tracker_attach(r->tracker, pid, options->await_exec, error))
            return false;
        r->saw_library |= tracker_find(r->tracker, pid)->copies->len > 0;
        r->first_pid = r->first_pid ? r->first_pid : pid;
    }
    if (options->scope == SCOPE_FAMILY && !options->await_exec)
        tracker_attach_descendants(r->tracker, options->pids);
    return true;
}

/* Every mapped file and every CPU takes a descriptor or two. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

recorder *recorder_new(const struct recorder_options *options, GError **error)
{
    g_autoptr(recorder) r = g_new0(recorder, 1);
    struct capture_sink sink = {r, take_record, take_change};

    r->period = (SECOND + options->frequency / 2) / options->frequency;
    r->unwind_mode = options->unwind_mode;
    r->lanes = g_array_new(FALSE, TRUE, sizeof(struct lane));
    r->exits = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    g_array_set_clear_func(r->lanes, clear_lane);
    g_array_set_clear_func(r->exits, close_exit);
    r->labeller = labeller_new();
    r->sum = tally_new(r->period);

    raise_descriptor_limit();
    struct capture_options wanted = {r->period, options->unwind_mode, options->scope,
                                     options->verbose};
    r->source = capture_new(&wanted, &sink, error);
    if (!r->source)
        return NULL;
    r->tracker = tracker_new(r->source, options->scope);
    r->tables = publisher_new(r->source);
    return attach(r, options, error) ? g_steal_pointer(&r) : NULL;
}

void recorder_free(recorder *r)
{
    if (!r)
        return;
    tally_free(r->sum);
    labeller_free(r->labeller);
    publisher_free(r->tables);
    tracker_free(r->tracker);
    capture_free(r->source);
    g_array_unref(r->lanes);
    g_array_unref(r->exits);
    g_free(r);
}

void recorder_start(recorder *r)
{
    cpus_run(capture_cpus(r->source), true);
    r->began_at = kernel_now();
    r->next_upkeep = r->began_at + UPKEEP_INTERVAL;
}

void recorder_stop(recorder *r)
{
    cpus_run(capture_cpus(r->source), false);
    r->stopped_at = kernel_now();
    r->is_stopped = true;
    while (!capture_drain(r->source))
        continue;
}

bool recorder_poll(recorder *r, int other_fd, int64_t timeout)
{
    struct pollfd ready[] = {{capture_fd(r->source), POLLIN, 0}, {other_fd, POLLIN, 0}};
    struct timespec wait = {0, r->is_behind ? 0 : CLAMP(timeout, 0, POLL_INTERVAL)};

    ppoll(ready, G_N_ELEMENTS(ready), &wait, NULL);
    int64_t now = kernel_now();
    r->is_behind = !capture_drain(r->source);
    if (now >= r->next_upkeep) {
        r->next_upkeep = now + UPKEEP_INTERVAL;
        r->new_cpus += cpus_refresh(capture_cpus(r->source));
        publisher_prune(r->tables, tracker_processes(r->tracker));
        tracker_prune(r->tracker, capture_time(r->source));
    }
    return ready[1].revents != 0;
}

bool recorder_targets_have_exited(const recorder *r)
{
    return r->exits->len &&
           poll((struct pollfd *)r->exits->data, r->exits->len, 0) == (int)r->exits->len;
}

bool recorder_saw_library(const recorder *r)
{
    return r->saw_library;
}

struct counters recorder_counters(const recorder *r)
{
    return capture_counters(r->source);
}

static void set_program(recorder *r)
{
    process *target = tracker_find(r->tracker, r->first_pid);

    for (guint i = 0; target && i < target->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(target->mappings, struct mapping, i);
        if (mapping->file && mapping->path == target->executable)
            tally_set_program(r->sum, stack_add_image(r->sum, target, mapping));
    }
}

static void account_for_losses(recorder *r, const struct counters *now)
{
    profile *p = tally_profile(r->sum);
    int64_t taken = (int64_t)(now->taken - r->accounted.taken);
    int64_t lost = (int64_t)(now->lost - r->accounted.lost);
    g_autofree char *taken_text = text_count(taken);
    g_autofree char *lost_text = text_count(lost);

    tally_add_fact(r->sum, FACT_SAMPLES, "taken", taken);
    tally_add_fact(r->sum, FACT_SAMPLES, "lost", lost);
    profile_add_comment(p, "opscope: %s samples taken, %s lost", taken_text, lost_text);
    if (lost)
        profile_add_comment(p,
                            COMMENT_WARNING_PREFIX
                            "%s samples were lost: the loader fell behind and "
                            "the ring buffer ran full; lower -F",
                            lost_text);
    if (now->unfollowed > r->accounted.unfollowed)
        profile_add_comment(p,
                            COMMENT_WARNING_PREFIX "%llu times a process could not be followed: "
                                                   "the limit is %d at once",
                            now->unfollowed - r->accounted.unfollowed, MAX_PROCESSES);
    if (r->new_cpus)
        profile_add_comment(p,
                            COMMENT_WARNING_PREFIX "%u CPUs came online; up to %d ms on each went "
                                                   "unsampled",
                            r->new_cpus, (int)(UPKEEP_INTERVAL / MILLISECOND));
}

static void account_for_rate(recorder *r, const struct counters *now)
{
    int64_t ticks = (int64_t)(now->gaps - r->accounted.gaps);
    int64_t time = (int64_t)(now->gap_time - r->accounted.gap_time);

    tally_add_fact(r->sum, FACT_RATE, "ticks", ticks);
    tally_add_fact(r->sum, FACT_RATE, "ns", time);
    if (ticks >= 100 && ticks * r->period < time / 10 * 8)
        profile_add_comment(
            tally_profile(r->sum),
            COMMENT_WARNING_PREFIX
            "the timer achieved %.0f of %.0f Hz, so CPU times are too low; the kernel "
            "throttled it (kernel.perf_event_max_sample_rate) or the CPU was stolen",
            (double)ticks * SECOND / (double)time, (double)SECOND / (double)r->period);
}

tally *recorder_cut(recorder *r)
{
    struct counters now = capture_counters(r->source);
    int64_t ended_at = r->is_stopped ? r->stopped_at : kernel_now();
    profile *p = tally_profile(r->sum);

    /* Samples still in the ring will be the next tally's. At the end, none may go missing. */
    if (r->is_stopped)
        now.lost = now.taken - r->delivered;
    else
        now.taken = r->delivered + now.lost;
    account_for_losses(r, &now);
    account_for_rate(r, &now);
    set_program(r);
    p->time_nanos = clock_now(CLOCK_REALTIME) - (kernel_now() - r->began_at);
    p->duration_nanos = ended_at - r->began_at;

    tally *finished = r->sum;
    r->sum = tally_new(r->period);
    r->began_at = ended_at;
    r->accounted = now;
    r->new_cpus = 0;
    return finished;
}
