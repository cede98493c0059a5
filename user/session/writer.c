#include "session/writer.h"

#include "analysis/advice.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/destination.h"
#include "profile/facts.h"
#include "session/health.h"
#include "session/rotation.h"
#include "views/summary.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A disk that stays full must not have every later profile pile up in the temporary folder. */
#define MAX_RESCUES 16

struct writer {
    struct writer_options options;
    struct rotation *rotations; /* for each output */
    bool *is_closed;            /* likewise */
    unsigned closed;
    unsigned failures;
    GError *failure; /* the one that has not been shown yet */
    struct health health;
    bool is_health_stale;
};

static char *as_typed(const char *text)
{
    g_autofree char *word = text_shell_word(text);

    return text_printable(word);
}

static void append_how_to_open(GString *out, const profile *p, const struct output *output)
{
    static const char *const ways[] = {
        [OUTPUT_PPROF_GZIP] =
            "Open it with one of:\n  %2$s report %1$s\n  go tool pprof -http=: %1$s",
        [OUTPUT_PPROF] = "Open it with one of:\n  %2$s report %1$s\n  go tool pprof -http=: %1$s",
        [OUTPUT_FOLDED] = "Open it with:\n  %2$s report %1$s",
        [OUTPUT_HTML] = "Open it in a browser:\n  xdg-open %s",
        [OUTPUT_SVG] = "Open it in a browser:\n  xdg-open %s",
        [OUTPUT_PFTRACE] = "Open it at https://ui.perfetto.dev",
    };

    if (!g_file_test(output->path, G_FILE_TEST_IS_REGULAR) ||
        destination_descriptor(output->path) >= 0)
        return;
    g_autofree char *path = g_strconcat(output->path[0] == '-' ? "./" : "", output->path, NULL);
    g_autofree char *shown = as_typed(path);
    /* The hint uses the name that opscope was run by, since it may not be on the PATH. */
    g_autofree char *program = as_typed(program_invocation_name);
    g_string_append_printf(out, "Wrote %s. ", shown);
    g_string_append_printf(out, ways[output->format], shown, program);
    g_string_append_c(out, '\n');
    g_autoptr(GArray) timed = profile_facts_with_data(p, FACT_LATENCY);
    if (timed->len && (output->format == OUTPUT_PPROF_GZIP || output->format == OUTPUT_PPROF))
        g_string_append_printf(out, "  %s slow %s\n", program, shown);
}

static void append_ops(GString *out, const profile *p, int width)
{
    g_autofree char *advice = advice_on_ops(p);

    summary_append_services(out, p, width);
    if (summary_append_ops(out, p, width))
        g_string_append_c(out, '\n');
    else if (p->samples->len == 0)
        g_string_append(out, "No samples: nothing that was to be profiled ran on a CPU.\n");
    else
        g_string_append_printf(out, "%s\n", advice ? advice : "No ops.");
}

static void note_failure(writer *work, GError *failure)
{
    work->failures++;
    if (work->options.rotates || work->failure) {
        work->options.note("%s", failure->message);
        g_error_free(failure);
    } else {
        work->failure = failure;
    }
}

static bool has_lost_its_reader(const char *path)
{
    struct pollfd pipe = {destination_descriptor(path), 0, 0};

    return poll(&pipe, 1, 0) > 0;
}

/* Writes either the traces or the other outputs. */
static void write_outputs(writer *work, const profile *p, timeline *moments, bool traces,
                          GString *out)
{
    for (guint i = 0; i < work->options.outputs->len; i++) {
        struct output output = g_array_index(work->options.outputs, struct output, i);
        const char *pattern = output.path;
        GError *failure = NULL;

        if ((output.format == OUTPUT_PFTRACE) != traces || work->is_closed[i])
            continue;
        if (work->options.rotates && has_lost_its_reader(pattern)) {
            work->options.note("nothing reads %s any more",
                               strcmp(pattern, "-") == 0 ? "standard output" : pattern);
            work->is_closed[i] = true;
            work->closed++;
            continue;
        }
        g_autofree char *name = output.is_pattern
                                    ? rotation_name(pattern, p->time_nanos, &work->rotations[i])
                                    : g_strdup(pattern);
        g_autofree char *shown = text_printable(name);
        output.path = name;
        output.moments = moments;
        output.note = work->options.note;
        output.no_rescue = work->failures >= MAX_RESCUES;
        if (!outputs_write(p, &output, &failure)) {
            note_failure(work, failure);
            continue;
        }
        if (work->options.rotates)
            g_string_append_printf(out, "%s%s", out->len ? ", " : "Wrote ", shown);
        else
            append_how_to_open(out, p, &output);
        if (output.is_pattern && work->options.keep)
            rotation_prune(pattern, work->options.keep);
    }
}

bool writer_save_health(writer *work, GError **error)
{
    work->health.failed_writes = work->failures;
    return !work->options.health_file ||
           health_save(work->options.health_file, &work->health, work->options.sender, error);
}

/* The recording goes on without the file, whose age then tells the supervisor. */
static void update_health(writer *work, const profile *p)
{
    g_autoptr(GError) failure = NULL;

    health_add(&work->health, p);
    if (!writer_save_health(work, &failure) && !work->is_health_stale)
        work->options.note("%s", failure->message);
    work->is_health_stale = failure != NULL;
}

bool writer_take(void *context, profile *p, timeline *moments)
{
    writer *work = context;
    g_autoptr(GString) written = g_string_new(NULL);
    g_autoptr(GString) out = g_string_new(NULL);

    profile_place_ops(p, work->options.op_frames);
    write_outputs(work, p, moments, true, written);
    profile_drop_empty_samples(p); /* the joiner has emptied them, but moments refer to them */
    profile_compact(p);
    write_outputs(work, p, NULL, false, written);
    if (work->options.sender)
        pusher_submit(work->options.sender, p);
    update_health(work, p);

    if (!work->options.rotates)
        append_ops(out, p, work->options.width());
    else if (written->len)
        g_string_append_printf(out, "%s: ", written->str);
    summary_append_quality(out, p);
    if (!work->options.rotates)
        g_string_append(out, written->str);
    work->options.print(out->str);
    profile_free(p);
    return work->options.sender || work->closed < work->options.outputs->len;
}

writer *writer_new(const struct writer_options *options)
{
    writer *work = g_new(writer, 1);

    *work = (writer){*options, g_new0(struct rotation, options->outputs->len),
                     g_new0(bool, options->outputs->len)};
    return work;
}

void writer_free(writer *work)
{
    if (!work)
        return;
    g_clear_error(&work->failure);
    g_free(work->rotations);
    g_free(work->is_closed);
    g_free(work);
}

bool writer_check(const writer *work, GError **error)
{
    if (work->failure)
        return fail(error, "%s", work->failure->message);
    return !work->failures || fail(error, "%u file%s could not be written; see above",
                                   work->failures, work->failures == 1 ? "" : "s");
}
