#include "context/probe/account.h"

#include "base/text.h"
#include "context/probe/executions.h"
#include "profile/facts.h"
#include "profile/ops.h"

G_GNUC_PRINTF(3, 4)
static void warn(tally *sum, const probe_spec *spec, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    profile_warn(tally_profile(sum), "%s: %s", spec->option, text);
}

static void warn_of_executions(tally *sum, const probe_spec *spec, int64_t count, const char *what,
                               const char *why)
{
    g_autofree char *number = text_count(count);

    if (count)
        warn(sum, spec, "%s execution%s %s%s", number, count == 1 ? " is" : "s are", what,
             why ? why : "");
}

static void warn_of_processes(const struct probe_account *account, const struct probe_facts *facts,
                              tally *sum)
{
    const struct probe_news *news = &facts->news;
    g_autofree char *wait = text_duration((double)news->longest_wait);
    g_autofree char *after = text_duration((double)account->taken_off_after);

    if (account->taken_off_after)
        warn(sum, facts->spec,
             "the probes were taken off after %s, as they cost more than %g%% of the time, "
             "and later calls are outside the op; probe something that runs less often, or raise "
             "--probe-budget",
             after, 100 * facts->budget);
    if (news->problem)
        warn(sum, facts->spec, "a process could not be probed: %s", news->problem);
    else if (!news->was_found)
        warn(sum, facts->spec,
             "no process had it; for near matches, name the program itself as the command or with "
             "-p");
    else if (!facts->now.hits && facts->is_last)
        warn(sum, facts->spec, "the probes never fired%s",
             facts->spec->provider ? "" : "; its callers may have it inlined");
    if (news->is_split)
        warn(sum, facts->spec,
             "calls may be missing: the compiler has split the function so that callers can inline "
             "its start; probe a caller, or build with -fno-partial-inlining");
    if (news->late)
        warn(sum, facts->spec,
             "%u new process%s ran for up to %s before being probed, and calls that began then are "
             "outside the op",
             news->late, news->late == 1 ? "" : "es", wait);
}

void probe_account_close(struct probe_account *account, const struct probe_facts *facts, tally *sum)
{
    const struct probe_counters *now = &facts->now, *before = &account->before;
    const probe_spec *spec = facts->spec;

    tally_add_fact(sum, FACT_PROBE_HITS, spec->subject, (int64_t)(now->hits - before->hits));
    tally_add_fact(sum, FACT_PROBE_COST, spec->subject, (int64_t)(now->cost - before->cost));
    warn_of_processes(account, facts, sum);
    warn_of_executions(sum, spec, account->unnamed, OP_UNKNOWN ": ", account->why_unnamed);
    warn_of_executions(sum, spec, account->past_names,
                       OP_TOO_MANY ", past the " G_STRINGIFY(
                           MAX_PROBE_NAMES) "th name; --op-normalize groups statements",
                       NULL);
    warn_of_executions(
        sum, spec, account->escaped,
        "not timed: an exception, or a tail call before its caller was probed, hid the end", NULL);
    warn_of_executions(sum, spec, account->enclosed,
                       "not timed, being inside one of the same name that never ended", NULL);
    warn_of_executions(sum, spec, (int64_t)(now->too_deep - before->too_deep),
                       "not timed, being nested more than " G_STRINGIFY(MAX_PROBE_LEVELS) " deep",
                       NULL);
    warn_of_executions(sum, spec, (int64_t)(now->lost - before->lost),
                       "lost, because the ring buffer or the kernel's memory was full", NULL);
    *account = (struct probe_account){*now, account->taken_off_after};
}
