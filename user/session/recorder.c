#include "session/recorder.h"

#include "base/caller.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/remote.h"
#include "capture/live.h"
#include "capture/preflight.h"
#include "capture/replay.h"
#include "capture/saver.h"
#include "pipeline/pipeline.h"
#include "profile/facts.h"
#include "session/stages.h"

#include <errno.h>
#include <fcntl.h>

#define SETTLING_TIME SECOND

struct recorder {
    struct recording in;
    FILE *saved_stream;
    int64_t settles_at; /* a while after a target last mapped code */
    int64_t next_upkeep;
    int64_t stages_wait; /* the longest wait that the stages allow */
    int64_t began_at;    /* when the current tally began */
    int64_t stopped_at;
    unsigned shortages; /* of descriptors, when the tally began */
    int64_t epoch;      /* what turns kernel_now() into the time of day */
    int64_t origin;     /* when the first tally began */
};

static void take_record(void *context, const struct record_header *record, size_t size)
{
    pipeline_take(((recorder *)context)->in.pipeline, record, size);
}

static bool take_change(void *context, const struct change *change)
{
    recorder *r = context;
    bool mapped_code = tracker_apply(r->in.processes, change);
    process *target =
        change->kind == CHANGE_LOST ? NULL : tracker_find(r->in.processes, change->pid);

    if (mapped_code)
        r->settles_at = change->time + SETTLING_TIME;
    if (target)
        pipeline_change(r->in.pipeline, target, change);
    return mapped_code;
}

static void set_rate(struct recording *in, unsigned rate)
{
    in->rate = rate;
    in->period = (SECOND + rate / 2) / rate;
}

static uint64_t hash_expressions(const GPtrArray *expressions)
{
    uint64_t hash = 0;

    for (guint i = 0; expressions && i < expressions->len; i++)
        hash = hash * 65599 + g_str_hash(expressions->pdata[i]);
    return hash;
}

static bool open_replay(struct recording *in, GError **error)
{
    struct recording_options *options = &in->options;
    g_autoptr(GMappedFile) file = g_mapped_file_new(options->replay, FALSE, error);
    g_autoptr(GBytes) stream = file ? g_mapped_file_get_bytes(file) : NULL;
    struct stream_settings saved;

    if (!stream || !(in->source = replay_source_new(stream, &saved, options->pids, error))) {
        g_prefix_error(error, "cannot replay %s: ", options->replay);
        return false;
    }
    if (options->op_from && hash_expressions(options->op_from) != saved.op_from)
        return fail_usage(error, "%s was not recorded with these --op-from; give the same, or none",
                          options->replay);
    options->frequency = MIN(saved.frequency, MAX_FREQUENCY);
    options->unwind_mode = saved.unwind_mode;
    options->scope = saved.scope;
    options->await_exec = saved.await_exec;
    options->wall = saved.wall;
    memcpy(options->events, saved.events, sizeof saved.events - 1);
    set_rate(in, options->frequency);
    return true;
}

static bool open_live(struct recording *in, GError **error)
{
    const struct recording_options *options = &in->options;
    /* The kernel applies this limit to each timer alone, so several timers would evade it. */
    long allowed = preflight_setting("perf_event_max_sample_rate");

    set_rate(in, allowed > 0 ? (unsigned)MIN(allowed, options->frequency) : options->frequency);
    in->bpf = programs_open(
        &(struct program_options){
            in->period, options->unwind_mode, options->scope,
            options->cgroup ? target_cgroup_path(options->cgroup) : NULL,
            options->scope == SCOPE_MACHINE && options_have_only_ticks(options), options->verbose},
        error);
    if (!in->bpf)
        return false;
    coverage *cover = options->scope == SCOPE_MACHINE
                          ? NULL
                          : coverage_new(in->bpf, options->scope, options->command != NULL);
    in->source = live_source_new(in->bpf, cover, in->period, UPKEEP_INTERVAL);
    return true;
}

/* A stream holds the targets' memory, so the file is new, and for its owner alone. */
static bool save_stream(recorder *r, GError **error)
{
    const struct recording_options *options = &r->in.options;
    int fd = open(options->save_stream, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0 || !(r->saved_stream = fdopen(fd, "w")))
        return fail(error, "cannot save the stream as %s: %s; name a new file",
                    options->save_stream, g_strerror(errno));
    caller_give_file(fd);
    struct stream_settings settings = {.frequency = r->in.rate,
                                       .unwind_mode = options->unwind_mode,
                                       .scope = options->scope,
                                       .await_exec = options->await_exec,
                                       .wall = options->wall,
                                       .op_from = hash_expressions(options->op_from)};
    memcpy(settings.events, options->events, sizeof settings.events);
    r->in.source = saving_source_new(r->in.source, r->saved_stream, &settings);
    return true;
}

recorder *recorder_new(const struct recording_options *options, GError **error)
{
    g_autoptr(recorder) r = g_new0(recorder, 1);
    struct recording *in = &r->in;

    in->options = *options;
    if (!(options->replay ? open_replay(in, error) : open_live(in, error)) ||
        (options->save_stream && !save_stream(r, error)))
        return NULL;
    in->source->sink = (struct record_sink){r, take_record, take_change};
    /* With --only or --exclude, BPF says which processes to follow, as it does for a cgroup. */
    in->processes = tracker_new(
        in->source, in->bpf,
        options_cover_all(&in->options) ? SCOPE_MACHINE : MIN(in->options.scope, SCOPE_CGROUP));
    in->sum = tally_new(in->period, in->options.wall);
    in->pipeline = pipeline_new(in, &all_stages, error);
    return in->pipeline ? g_steal_pointer(&r) : NULL;
}

void recorder_detach(recorder *r)
{
    g_clear_pointer(&r->in.sum, tally_free);
    g_clear_pointer(&r->in.pipeline, pipeline_free);
    g_clear_pointer(&r->in.processes, tracker_free);
    /* A stream stands in for the host, which the last profile may still need. */
    if (r->in.options.replay || r->saved_stream || !r->in.source)
        return;
    r->in.source->methods->free(r->in.source);
    r->in.source = NULL;
    g_clear_pointer(&r->in.bpf, programs_free);
}

void recorder_free(recorder *r)
{
    if (!r)
        return;
    recorder_detach(r);
    if (r->in.source)
        r->in.source->methods->free(r->in.source);
    programs_free(r->in.bpf);
    g_clear_pointer(&r->saved_stream, fclose);
    g_free(r);
}

bool recorder_attach(recorder *r, GError **error)
{
    const struct recording_options *options = &r->in.options;
    tracker *processes = r->in.processes;

    if (!r->in.source->methods->open(r->in.source, options->pids, error))
        return false;
    for (guint i = 0; i < options->pids->len; i++)
        if (!tracker_attach(processes, g_array_index(options->pids, uint32_t, i),
                            options->await_exec, error))
            return false;
    if (options->scope == SCOPE_FAMILY && !options->await_exec)
        tracker_attach_descendants(processes, options->pids);
    if (options->cgroup) {
        g_autoptr(GArray) members = target_cgroup_members(options->cgroup);
        tracker_attach_lazily(processes, members);
    }
    return pipeline_attach(r->in.pipeline, error);
}

void recorder_set_timeline(recorder *r, timeline *moments)
{
    r->in.moments = moments;
}

void recorder_start(recorder *r)
{
    tracker_find_copies(r->in.processes, true);
    pipeline_prepare(r->in.pipeline);
    r->began_at = r->in.source->methods->run(r->in.source, true);
    r->origin = r->began_at;
    tally_keep_times(r->in.sum, r->origin);
    pipeline_start(r->in.pipeline, r->began_at);
    r->settles_at = r->began_at + SETTLING_TIME;
    r->next_upkeep = r->began_at + UPKEEP_INTERVAL;
}

void recorder_stop(recorder *r)
{
    record_source *source = r->in.source;

    r->stopped_at = source->methods->run(source, false);
    r->in.is_stopped = true;
    pipeline_stop(r->in.pipeline, r->stopped_at);
    do
        source->methods->drain(source);
    while (source->state.is_behind);
}

/*
 * Waking up costs as much as a hundred samples do, so plain samples wait for the next upkeep. What
 * is read from a target itself must be read while that lives.
 */
static int64_t longest_wait(const recorder *r, int64_t now)
{
    const struct source_state *state = &r->in.source->state;
    int64_t longest = state->is_behind ? 0
                      : now < r->settles_at || !state->will_wake
                          ? POLL_INTERVAL
                          : CLAMP(r->next_upkeep - now, 0, UPKEEP_INTERVAL);

    return MIN(longest, r->stages_wait);
}

bool recorder_poll(recorder *r, int other_fd, int64_t timeout)
{
    record_source *source = r->in.source;
    int64_t longest = longest_wait(r, kernel_now());
    bool is_readable = source->methods->wait(source, other_fd, CLAMP(timeout, 0, longest));

    source->methods->drain(source);
    tracker_find_copies(r->in.processes, false);
    r->stages_wait = pipeline_poll(r->in.pipeline);
    if (kernel_now() >= r->next_upkeep) {
        r->next_upkeep = kernel_now() + UPKEEP_INTERVAL;
        tracker_prune(r->in.processes, source->state.time);
        pipeline_upkeep(r->in.pipeline);
    }
    return is_readable;
}

bool recorder_has_ended(const recorder *r)
{
    return r->in.source->state.has_ended;
}

bool recorder_has_command(const recorder *r)
{
    return r->in.options.await_exec;
}

struct counters recorder_counters(const recorder *r)
{
    return r->in.source->methods->counters(r->in.source);
}

static void set_program(const struct recording *in)
{
    const GArray *pids = in->options.pids;
    process *target =
        pids->len ? tracker_find(in->processes, g_array_index(pids, uint32_t, 0)) : NULL;
    const struct mapping *program = target ? process_find_program(target) : NULL;

    if (program)
        tally_set_program(in->sum, pipeline_add_image(in->sum, target, program));
}

static void warn_of_obstacles(recorder *r, profile *p)
{
    g_autoptr(GPtrArray) late = tracker_take_late_files(r->in.processes);

    for (guint i = 0; i < late->len; i++)
        profile_warn(p,
                     "%s was not read within %d s: its file system hangs or is slow, so its frames "
                     "may lack names and callers",
                     (char *)late->pdata[i], REMOTE_PATIENCE_MS / 1000);
    if (r->shortages != fd_shortages())
        profile_warn(p, "ops, counts and names may be missing: " TOO_MANY_FILES);
    r->shortages = fd_shortages();
}

tally *recorder_cut(recorder *r)
{
    struct recording *in = &r->in;
    int64_t ended_at = MAX(in->is_stopped ? r->stopped_at : in->source->state.time, r->began_at);
    tally *next = tally_new_like(in->sum);
    tally *finished = in->sum;
    profile *p = tally_profile(finished);

    tally_keep_times(next, r->origin);
    pipeline_cut(in->pipeline, ended_at, next);
    set_program(in);
    warn_of_obstacles(r, p);
    if (r->saved_stream && (fflush(r->saved_stream) != 0 || ferror(r->saved_stream)))
        profile_warn(p, "the stream could not be saved whole");
    /* One stretch starts to the ns where the last ended, unless the clock has been set. */
    int64_t epoch = kernel_epoch();
    if (ABS(epoch - r->epoch) > SECOND / 10)
        r->epoch = epoch;
    tally_set_window(finished, r->began_at, ended_at, r->epoch);

    tally_pass_on(finished, next);
    in->sum = next;
    r->began_at = ended_at;
    return finished;
}
