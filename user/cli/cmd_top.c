/* opscope top */
#include "analysis/advice.h"
#include "base/fd.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/time.h"
#include "cli/sampling.h"
#include "cli/symbol_options.h"
#include "formats/destination.h"
#include "profile/facts.h"
#include "profile/identity.h"
#include "profile/ops.h"
#include "profile/python.h"
#include "session/background.h"
#include "session/outputs.h"
#include "views/top/live.h"
#include "views/top/panel.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define SNAPSHOT_ROWS 30

static const char introduction[] =
    "Usage: opscope top [OPTION]... -p PID\n"
    "Shows a live table of a program's ops. Needs root.\n"
    "\n"
    "  sudo opscope top -p 1234\n"
    "  sudo opscope top -p 1234 -i 10s -n 6 > minute.txt    plain snapshots\n"
    "\n"
    "Keys: arrows choose, Enter shows an op's functions, Esc goes back, s sorts, r reverses,\n"
    "p pauses, w saves the last minute as a profile, q quits.\n";

struct watch {
    bool has_advised; /* on ops, which is said once */
    bool only_python; /* frames */
    char *target;
    const char *op;
    const struct output *output;
    uint64_t refreshes_left;
    background *live;
};

static profile *take_refresh(const struct watch *watch, unsigned *dropped)
{
    profile *p = background_take(watch->live, dropped);

    if (p && watch->only_python)
        profile_keep_python_frames(p);
    return p;
}

static void write_table(const profile *p, const struct live_view *view, const struct page *page)
{
    g_autoptr(GArray) rows = live_rows(p, view);

    if (view->op)
        page_paragraph(page, INK_PLAIN, 0, "Functions %s%s", *view->op ? "in " : "",
                       live_title(view->op));
    live_write(p, view, rows, 0, SNAPSHOT_ROWS, page);
    if (rows->len > SNAPSHOT_ROWS)
        page_paragraph(page, INK_PLAIN, 0, "(%u more)", rows->len - SNAPSHOT_ROWS);
}

/* False if standard output takes no more. A reader that has had enough is no error. */
static bool print_snapshot(struct watch *watch, const profile *p)
{
    g_autoptr(GString) out = g_string_new(NULL);
    struct page page = {out, console_width(STDOUT_FILENO)};
    g_autoptr(GDateTime) end =
        g_date_time_new_from_unix_local((p->time_nanos + p->duration_nanos) / SECOND);
    g_autofree char *time = g_date_time_format(end, "%T");
    g_autofree char *summary = live_summary(p);
    g_autoptr(GPtrArray) warnings = advice_warnings(p);
    g_autoptr(GArray) ops = live_rows(p, &(struct live_view){NULL});
    /* With no op to show, the functions outside any are listed too. */
    const char *op = watch->op ? watch->op : ops->len == 1 ? "" : NULL;

    page_paragraph(&page, INK_PLAIN, 2, "%s %s: %s", time, watch->target, summary);
    if (!watch->op && profile_has_services(p))
        write_table(p, &(struct live_view){.lists_services = true}, &page);
    if (!watch->op)
        write_table(p, &(struct live_view){NULL}, &page);
    if (op && (watch->op || profile_fact(p, FACT_SAMPLES, "taken")))
        write_table(p, &(struct live_view){op, LIVE_BY_SELF}, &page);
    g_autofree char *advice = !watch->op && op && !watch->has_advised ? advice_on_ops(p) : NULL;
    if (advice)
        page_paragraph(&page, INK_PLAIN, 2, "%s", advice);
    watch->has_advised |= advice != NULL;
    for (guint i = 0; i < warnings->len; i++)
        page_paragraph(&page, INK_PLAIN, 2, "Warning: %s", (char *)warnings->pdata[i]);
    if (puts(out->str) >= 0 && fflush(stdout) == 0)
        return true;
    if (errno == EPIPE)
        clearerr(stdout);
    return false;
}

static void run_plain(struct watch *watch)
{
    struct pollfd ready[] = {{background_fd(watch->live), POLLIN, 0},
                             {background_signalled_fd(watch->live), POLLIN, 0}};

    while (watch->refreshes_left && !ready[1].revents && !background_has_ended(watch->live)) {
        unsigned dropped = 0;
        g_autoptr(profile) p = take_refresh(watch, &dropped);

        if (dropped)
            cli_note("%u snapshot%s left out: standard output was not read in time", dropped,
                     dropped == 1 ? " was" : "s were");
        if (p && !print_snapshot(watch, p))
            return;
        watch->refreshes_left -= p != NULL;
        poll(ready, G_N_ELEMENTS(ready), p ? 0 : -1);
    }
    if (background_has_ended(watch->live))
        cli_note("the target has exited");
}

/* Returns a signalfd for the signals that matter only on a terminal. */
static int catch_terminal_signals(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGWINCH);
    sigaddset(&set, SIGQUIT);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool was_told_to_quit(int terminal_signals)
{
    struct signalfd_siginfo signal;

    while (read(terminal_signals, &signal, sizeof signal) == sizeof signal)
        if (signal.ssi_signo == SIGQUIT)
            return true;
    return false;
}

static void save(top_panel *panel, const struct output *chosen)
{
    g_autoptr(profile) p = top_panel_history(panel);
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *path = g_date_time_format(now, DEFAULT_PATTERN);
    struct output output = chosen ? *chosen : (struct output){path, OUTPUT_PPROF_GZIP, true};
    g_autoptr(GError) error = NULL;

    if (!p) {
        top_panel_say(panel, "There is nothing to save yet.");
        return;
    }
    g_autofree char *duration = text_duration((double)p->duration_nanos);
    profile_place_ops(p, OP_FRAMES_ROOT);
    profile_compact(p);
    if (outputs_write(p, &output, &error))
        top_panel_say(panel, "Saved %s of samples as %s", duration, output.path);
    else
        top_panel_say(panel, "Error: %s", error->message);
}

static void take_refreshes(struct watch *watch, top_panel *panel)
{
    unsigned dropped = 0;

    for (profile *p; watch->refreshes_left && (p = take_refresh(watch, &dropped));) {
        top_panel_add(panel, p);
        watch->refreshes_left--;
    }
    if (dropped)
        top_panel_say(panel, "%u refresh%s left out: the terminal was held up.", dropped,
                      dropped == 1 ? " was" : "es were");
}

/* True if it ended by itself, not because the user or the terminal left. */
static bool interact(struct watch *watch, screen *s, top_panel *panel)
{
    g_auto(owned_fd) terminal_signals = catch_terminal_signals();
    struct pollfd ready[] = {{background_fd(watch->live), POLLIN, 0},
                             {background_signalled_fd(watch->live), POLLIN, 0},
                             {STDIN_FILENO, POLLIN, 0},
                             {terminal_signals, POLLIN, 0}};

    for (;;) {
        top_panel_draw(panel);
        poll(ready, G_N_ELEMENTS(ready), -1);
        if (ready[1].revents || (ready[2].revents & ~POLLIN) || was_told_to_quit(terminal_signals))
            return false;
        for (int key; (key = screen_key(s)) != SCREEN_NO_KEY;) {
            if (!top_panel_press(panel, key))
                return false;
            if (key == 'w')
                save(panel, watch->output);
        }
        take_refreshes(watch, panel);
        if (watch->refreshes_left && !background_has_ended(watch->live))
            continue;
        if (!top_panel_is_paused(panel))
            return true;
        if (ready[0].fd >= 0)
            top_panel_say(panel, "The recording has ended; w still saves it.");
        ready[0].fd = -1;
    }
}

/*
 * Takes over the screen. Unless the user quit, a last snapshot is printed so that it can be read.
 */
static void run_on_screen(struct watch *watch, screen *s)
{
    g_autoptr(top_panel) panel = top_panel_new(s, watch->target, watch->op);
    g_autoptr(profile) last = interact(watch, s, panel) ? top_panel_history(panel) : NULL;

    screen_close(s);
    if (last)
        print_snapshot(watch, last);
    if (background_has_ended(watch->live))
        cli_note("the target has exited");
}

static char *describe_target(const struct recording_options *options)
{
    if (options->pids->len == 0)
        return g_strdup(options->scope == SCOPE_MACHINE ? "all processes" : "cgroup");
    uint32_t pid = g_array_index(options->pids, uint32_t, 0);
    g_autofree char *name = proc_read(pid, "comm");
    g_autofree char *others = g_strdup_printf(" and %u more", options->pids->len - 1);

    return g_strdup_printf("%s (%u)%s", name ? g_strchomp(name) : "PID", pid,
                           options->pids->len > 1 ? others : "");
}

static bool show(struct watch *watch, const struct recording_options *options, int64_t interval,
                 bool is_plain, GError **error)
{
    recorder *r = recorder_new(options, error);

    if (!r)
        return false;
    g_autofree char *target = watch->target = describe_target(options);
    g_auto(owned_fd) signals = session_catch_signals();
    struct symbolizer_options quietly = *options->symbols;
    quietly.progress = NULL;
    g_autoptr(background) live = watch->live = background_new(
        r, &(struct session_options){.interval = interval, .signals = signals, .symbols = &quietly},
        error);

    if (!live || !background_start(live, error))
        return false;
    /* These two block on a stopped terminal, so they come after the recording has started. */
    console_progress("");
    screen *s = is_plain ? NULL : screen_open();
    if (s)
        run_on_screen(watch, s);
    else
        run_plain(watch);
    return true;
}

static bool parse_interval(const char *text, int64_t *interval, GError **error)
{
    return cli_parse_duration("-i", text, interval, error) &&
           (*interval >= SHORTEST_INTERVAL ||
            fail_usage(error, "-i cannot be '%s'; give 100ms or more", text));
}

static bool plan_output(const char *path, struct output *output, GError **error)
{
    *output = (struct output){.path = path, .keep_old = true};
    if (destination_descriptor(path) == STDOUT_FILENO)
        return fail_usage(error, "-o cannot be '%s': the table is there; name a file", path);
    return output_choose_format(path, NULL, OUTPUT_PPROF_GZIP, &output->format, error) &&
           destination_check(path, error);
}

static int run(int argc, char **argv, GError **error)
{
    g_autoptr(sampling) flags = sampling_new();
    g_autoptr(symbol_flags) symbols = symbol_flags_new();
    struct watch watch = {.refreshes_left = UINT64_MAX};
    struct output output;
    int64_t interval = SECOND;
    const char *interval_text = NULL;
    const char *count = NULL;
    const char *path = NULL;
    bool is_plain = false;
    const struct cli_option own[] = {
        {"interval", 'i', "TIME", "time between refreshes (default: 1s)", .text = &interval_text},
        {"count", 'n', "N", "stop after this many refreshes", .text = &count},
        {"op", 0, "NAME", "show the functions of this op", .text = &watch.op},
        {"output", 'o', "FILE", "where the w key saves (default: opscope-DATE-TIME.pb.gz)",
         .text = &path},
        {"python", 0, NULL, "where there are Python frames, show only those",
         .flag = &watch.only_python},
        {"plain", 0, NULL, "print snapshots, even on a terminal", .flag = &is_plain},
        {NULL},
    };
    struct cli_syntax syntax = {introduction,
                                (const struct cli_option *[]){sampling_options(flags), own,
                                                              symbol_flags_options(symbols), NULL}};
    int operand = cli_parse(argc, argv, &syntax, error);

    if (operand < 0 || (interval_text && !parse_interval(interval_text, &interval, error)) ||
        (count && !cli_parse_number("-n", count, 1, INT32_MAX, &watch.refreshes_left, error)))
        return 1;
    if (operand < argc)
        return fail_usage(error,
                          "top launches nothing and takes no '%s'; name a process with -p PID",
                          argv[operand]);
    struct recording_options *options = sampling_resolve(flags, NULL, error);
    if (!options || !(options->symbols = symbol_flags_resolve(symbols, error)) ||
        (path && !plan_output(path, &output, error)))
        return 1;
    watch.output = path ? &output : NULL;
    return show(&watch, options, interval, is_plain, error) ? 0 : 1;
}

COMMAND("top", 20, "show a live table of a process's ops", run);
