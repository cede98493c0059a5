/* opscope record */
#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "capture/preflight.h"
#include "cli/sampling.h"
#include "cli/saving.h"
#include "process/launch.h"
#include "profile/ops.h"
#include "views/summary.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#define PROGRESS_INTERVAL (250 * MILLISECOND)

static const char introduction[] =
    "Usage: opscope record [OPTION]... -p PID\n"
    "       opscope record [OPTION]... -- COMMAND [ARG]...\n"
    "Samples a program's ops and stacks, and writes a profile. Needs root.\n"
    "\n"
    "  sudo opscope record -p 1234 -d 30s\n"
    "  sudo opscope record -o build.pb.gz -- make -j8\n";

struct job {
    int64_t duration; /* 0: until stopped */
    enum op_frames op_frames;
    GArray *outputs;
    launch *child;
    recorder *recorder;
    int signals;
};

static void clear_job(struct job *job)
{
    g_clear_pointer(&job->outputs, g_array_unref);
    launch_free(job->child);
    recorder_free(job->recorder);
    if (job->signals >= 0)
        close(job->signals);
}

typedef struct job scoped_job;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_job, clear_job)

/* The terminal sends its signals to a launched command too; any others are passed on from here. */
static bool take_signal(const struct job *job)
{
    struct signalfd_siginfo signal;

    if (read(job->signals, &signal, sizeof signal) != sizeof signal)
        return false;
    if (job->child && signal.ssi_code != SI_KERNEL)
        kill(launch_pid(job->child), (int)signal.ssi_signo);
    return true;
}

static void show_progress(const struct job *job, int64_t elapsed)
{
    struct counters counters = recorder_counters(job->recorder);
    g_autofree char *taken = text_count((int64_t)counters.taken);
    g_autofree char *lost = text_count((int64_t)counters.lost);
    g_autofree char *total = text_duration((double)job->duration);
    g_autofree char *line = g_strdup_printf(
        "Recording: %.1f s%s%s, %s samples, %s lost. Ctrl-C stops.", (double)elapsed / SECOND,
        job->duration ? " of " : "", job->duration ? total : "", taken, lost);

    cli_progress(line);
}

/* True if it was the duration that ended it. */
static bool record_until_done(const struct job *job)
{
    int64_t start = kernel_now();
    int64_t next_progress = isatty(STDERR_FILENO) ? 0 : INT64_MAX;

    while (!recorder_targets_have_exited(job->recorder)) {
        int64_t elapsed = kernel_now() - start;

        if (job->duration && elapsed >= job->duration)
            return true;
        if (elapsed >= next_progress) {
            show_progress(job, elapsed);
            next_progress = elapsed + PROGRESS_INTERVAL;
        }
        if (recorder_poll(job->recorder, job->signals,
                          job->duration ? job->duration - elapsed : SECOND) &&
            take_signal(job))
            break;
    }
    return false;
}

static void append_how_to_open(GString *out, const struct output *output)
{
    if (!g_file_test(output->path, G_FILE_TEST_IS_REGULAR) || strcmp(output->path, "-") == 0)
        return;
    g_autofree char *path = g_strconcat(output->path[0] == '-' ? "./" : "", output->path, NULL);
    g_autofree char *word = text_shell_word(path);
    g_autofree char *shown = text_printable(word);
    g_string_append_printf(out, "Wrote %s. Open it with:\n  go tool pprof -http=: %s\n", shown,
                           shown);
}

static bool save_and_summarize(const struct job *job, const profile *p, bool saw_library,
                               GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GError) failure = NULL;

    if (summary_append_ops(out, p, cli_width(STDERR_FILENO)))
        g_string_append_c(out, '\n');
    else if (p->samples->len == 0)
        g_string_append(out, "No samples: the target did not run on a CPU in this time.\n");
    else if (saw_library)
        g_string_append(out,
                        "No ops: the program has libopscope, but no op was open in any sample.\n");
    else
        g_string_append(
            out, "No ops, so this is a plain native profile. To add them, include "
                 "<opscope.h>, put OPSCOPE_NAMED(\"name\") in a block and link -lopscope.\n");
    summary_append_quality(out, p);
    for (guint i = 0; i < job->outputs->len; i++) {
        const struct output *output = &g_array_index(job->outputs, struct output, i);
        g_autoptr(GError) this_failure = NULL;

        if (saving_write(p, output, &this_failure))
            append_how_to_open(out, output);
        else if (failure)
            cli_note("%s", this_failure->message);
        else
            failure = g_steal_pointer(&this_failure);
    }
    cli_progress("");
    fputs(out->str, stderr);
    return !failure || fail(error, "%s", failure->message);
}

static int wait_for_command(const struct job *job, bool timed_out)
{
    g_auto(owned_fd) exit = (int)syscall(SYS_pidfd_open, launch_pid(job->child), 0);
    struct pollfd ready[] = {{exit, POLLIN, 0}, {job->signals, POLLIN, 0}};

    if (timed_out && poll(ready, 1, 0) == 0)
        cli_note("the command (PID %d) is still running; waiting for it to end",
                 launch_pid(job->child));
    while (exit >= 0 && poll(ready, G_N_ELEMENTS(ready), -1) > 0 && !ready[0].revents)
        take_signal(job);
    return launch_wait(job->child);
}

static int run_job(struct job *job, GError **error)
{
    recorder_start(job->recorder);
    if (job->child && !launch_release(job->child, error))
        return 1;
    bool timed_out = record_until_done(job);
    recorder_stop(job->recorder);

    g_autoptr(tally) sum = recorder_cut(job->recorder);
    bool saw_library = recorder_saw_library(job->recorder);
    g_clear_pointer(&job->recorder, recorder_free);

    cli_progress("Naming the frames...");
    g_autoptr(symbolizer) names = symbolizer_new(&(struct symbolizer_options){cli_progress});
    g_autoptr(profile) p = tally_resolve(sum, names);
    profile_place_ops(p, job->op_frames);
    profile_compact(p);
    if (!save_and_summarize(job, p, saw_library, error))
        return 1;
    return job->child ? wait_for_command(job, timed_out) : 0;
}

static bool uses_standard_output(const GArray *outputs)
{
    for (guint i = 0; i < outputs->len; i++)
        if (strcmp(g_array_index(outputs, struct output, i).path, "-") == 0)
            return true;
    return false;
}

static int run(int argc, char **argv, GError **error)
{
    g_auto(scoped_job) job = {.signals = -1};
    g_autoptr(sampling) flags = sampling_new();
    g_autoptr(GPtrArray) paths = NULL;
    struct launch_options command = {0};
    const char *duration = NULL;
    const char *format = NULL;
    const char *op_frames = NULL;
    const struct cli_option own[] = {
        {"duration", 'd', "TIME", "stop after this long, such as 30s or 5m", .text = &duration},
        {"output", 'o', "FILE", "where to write (" DEFAULT_OUTPUT "); may be repeated",
         .list = &paths},
        {"format", 0, "NAME", "the format, whatever the extension", .text = &format},
        {"op-frames", 0, "WHERE", "ops as frames: root (default), site or none",
         .text = &op_frames},
        {"as-root", 0, NULL, "run COMMAND as root, not as sudo's caller", .flag = &command.as_root},
        {NULL},
    };
    struct cli_syntax syntax = {
        introduction, (const struct cli_option *[]){sampling_options(flags), own, NULL}, true};
    int operand = cli_parse(argc, argv, &syntax, error);

    if (operand < 0 || (duration && !cli_parse_duration("-d", duration, &job.duration, error)) ||
        (op_frames && !op_frames_parse(op_frames, &job.op_frames, error)))
        return 1;
    struct recorder_options *options = sampling_resolve(flags, operand < argc, error);
    if (!options || !preflight_privileges(error) ||
        !(job.outputs = saving_plan(paths, format, error)))
        return 1;
    if (operand < argc) {
        command.argv = argv + operand;
        command.stdout_to_stderr = uses_standard_output(job.outputs);
        job.child = launch_prepare(&command, error);
        if (!job.child)
            return 1;
        uint32_t pid = (uint32_t)launch_pid(job.child);
        g_array_append_val(options->pids, pid);
    }
    job.signals = sampling_catch_signals();
    job.recorder = recorder_new(options, error);
    return job.recorder ? run_job(&job, error) : 1;
}

COMMAND("record", 10, "attach to a process or launch one, and write a profile", run);
