#include "collect/cpu.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/facts.h"

#include <math.h>

#define UNBIASED_RATE 10000

struct cpu_time {
    const struct recording *in;
    uint64_t delivered;        /* since the start */
    uint64_t copied;           /* in this tally: samples whose stacks user space had to finish */
    struct counters accounted; /* in earlier tallies */
    uint64_t accounted_delivered;
    uint64_t accounted_damaged;
    uint64_t accounted_unjudged;
    unsigned new_cpus;
};

static void *create(struct recording *in, GError **error)
{
    /* A stream may be replayed into a timeline. */
    bool foretells = in->options.wants_timeline || in->options.save_stream;

    programs_set_constant(in->bpf, "foretells_samples", &foretells, sizeof foretells);
    return g_memdup2(&(struct cpu_time){in}, sizeof(struct cpu_time));
}

static void collect(void *state, const struct sample *sample)
{
    struct cpu_time *cpu = state;
    const struct sample_record *head = sample->head;

    if (head->header.kind != RECORD_SAMPLE)
        return;
    uint32_t row = tally_add_sample(sample->sum, sample->site, (int64_t)head->header.time);
    cpu->delivered++;
    cpu->copied += sample->registers && !(head->flags & SAMPLE_OF_SLEEPER);
    if (cpu->in->moments)
        timeline_add(cpu->in->moments,
                     &(struct moment){
                         (int64_t)head->header.time,
                         (int64_t)MIN(head->until_next, MAX_TIMERS * (uint64_t)cpu->in->period),
                         head->pid, head->tid, row, (uint16_t)head->header.lane, MOMENT_SAMPLE});
}

static void upkeep(void *state)
{
    struct cpu_time *cpu = state;

    cpu->new_cpus += cpu->in->source->methods->refresh_cpus(cpu->in->source);
}

/* A CPU may have come online since the last upkeep. */
static void stop(void *state, int64_t time)
{
    upkeep(state);
}

static void warn(tally *sum, uint64_t count, const char *text)
{
    g_autofree char *number = text_count((int64_t)count);

    if (count)
        profile_warn(tally_profile(sum), "%s %s", number, text);
}

/* Returns how many missed ticks it has explained in a warning. */
static uint64_t account_for_overruns(const struct recording *in, uint64_t overruns, uint64_t due)
{
    if (overruns)
        tally_add_fact(in->sum, FACT_RATE, "overruns", (int64_t)overruns);
    if (overruns < 50 || overruns < due / 10)
        return 0;
    profile_warn(tally_profile(in->sum),
                 "slow samples of deep or large stacks took about %.0f%% of the targets' time on a "
                 "CPU, which is %s; lower -F",
                 100 * (double)overruns / (double)MAX(due, overruns),
                 in->options.wall ? "spread over all that those threads ran" : "left out");
    return overruns;
}

static void account_for_rate(const struct cpu_time *cpu, const struct counters *now)
{
    const struct recording *in = cpu->in;
    profile *p = tally_profile(in->sum);
    uint64_t ticks = now->ticks - cpu->accounted.ticks;
    uint64_t due = now->ticks_due - cpu->accounted.ticks_due;
    uint64_t overruns = now->overruns - cpu->accounted.overruns;
    double achieved = due ? (double)in->rate * (double)ticks / (double)due : in->rate;

    tally_add_fact(in->sum, FACT_RATE, "ticks", (int64_t)ticks);
    tally_add_fact(in->sum, FACT_RATE, "ns",
                   (int64_t)fmin(ceil((double)due * SECOND / in->rate), 0x1p62));
    if (in->rate < in->options.frequency)
        profile_warn(p,
                     "the timers achieved %.0f of %u Hz: kernel.perf_event_max_sample_rate "
                     "is %u, so each sample stands for more time",
                     achieved, in->options.frequency, in->rate);
    if (in->rate > UNBIASED_RATE && !in->options.wall)
        profile_warn(p,
                     "above %d Hz the ticks end most short sleeps, so CPU time can be 10%% "
                     "too low for a thread that sleeps between bursts",
                     UNBIASED_RATE);
    uint64_t explained = account_for_overruns(in, overruns, due);
    if (due >= 100 && (double)(ticks + explained) < (double)due * 0.8)
        profile_warn(p,
                     "the timers achieved %.0f of %u Hz: a hypervisor took the CPU, or the "
                     "kernel paused or throttled them (kernel.perf_event_max_sample_rate)%s",
                     achieved, in->rate, in->options.wall ? "" : ", so CPU times may be too low");
}

static uint64_t account_for_loss(tally *sum, const char *cause, uint64_t count)
{
    if (count)
        tally_add_fact(sum, FACT_LOST, cause, (int64_t)count);
    return count;
}

/* The samples that the targets' time on CPUs with paused timers would have given. */
static uint64_t account_for_untimed(const struct cpu_time *cpu, const struct counters *now)
{
    tally *sum = cpu->in->sum;
    const struct counters *before = &cpu->accounted;
    uint64_t period = (uint64_t)cpu->in->period;
    uint64_t missed =
        (now->untimed + period / 2) / period - (before->untimed + period / 2) / period;
    g_autofree char *time = text_duration((double)(now->untimed - before->untimed));
    g_autofree char *cause = g_strdup_printf(
        "samples were lost: a target moved to a CPU that it could not use before, and ran there "
        "for %s before the timers had started",
        time);

    warn(sum, missed, cause);
    warn(sum, now->untracked_strays - before->untracked_strays,
         "times a thread was on a CPU with no timers, and what it ran there could not be counted: "
         "the limit is " G_STRINGIFY(MAX_STRAYS) " threads at once");
    return account_for_loss(sum, "no_timer", missed);
}

/*
 * BPF counts what it takes and what it cannot send, and user space what arrives. Samples still in
 * the ring will be the next tally's, so only at the end can those counts be held against each
 * other.
 */
static void account_for_samples(struct cpu_time *cpu, const struct counters *now)
{
    const struct recording *in = cpu->in;
    uint64_t known = cpu->delivered + in->damaged_samples + in->unwanted_samples + now->lost;
    uint64_t ring = account_for_loss(in->sum, "ring",
                                     now->lost - cpu->accounted.lost + in->unjudged_samples -
                                         cpu->accounted_unjudged);
    uint64_t damaged =
        account_for_loss(in->sum, "damaged", in->damaged_samples - cpu->accounted_damaged);
    uint64_t unknown = account_for_loss(
        in->sum, "unknown", in->is_stopped && now->taken > known ? now->taken - known : 0);
    uint64_t lost = ring + damaged + unknown + account_for_untimed(cpu, now);
    uint64_t taken = cpu->delivered - cpu->accounted_delivered + lost;
    g_autofree char *taken_text = text_count((int64_t)taken);
    g_autofree char *lost_text = text_count((int64_t)lost);

    tally_add_fact(in->sum, FACT_SAMPLES, "taken", (int64_t)taken);
    tally_add_fact(in->sum, FACT_SAMPLES, "lost", (int64_t)lost);
    profile_add_comment(tally_profile(in->sum), "opscope: %s samples taken, %s lost", taken_text,
                        lost_text);
    warn(in->sum, ring,
         "samples were lost: opscope fell behind and the ring buffer filled up; lower -F");
    warn(in->sum, damaged, "samples were lost: they came damaged, which is a fault in opscope");
    warn(in->sum, unknown,
         "samples were lost: they were taken but never came, which is a fault in opscope");
    warn(in->sum, in->is_stopped && known > now->taken ? known - now->taken : 0,
         "more samples came or were lost than were taken, which is a fault in opscope");
}

static void cut(void *state, int64_t time, tally *next)
{
    struct cpu_time *cpu = state;
    tally *sum = cpu->in->sum;
    struct counters now = cpu->in->source->methods->counters(cpu->in->source);
    const struct counters *before = &cpu->accounted;

    account_for_samples(cpu, &now);
    warn(sum, now.lost_switches - before->lost_switches,
         "scheduler events were lost to a full ring buffer; that time went to whatever each thread "
         "had last been seen doing");
    warn(sum, now.unfollowed - before->unfollowed,
         "times a process could not be followed: the limit is " G_STRINGIFY(
             MAX_PROCESSES) " at once");
    account_for_rate(cpu, &now);
    tally_add_fact(sum, FACT_UNWOUND, "loader", (int64_t)cpu->copied);
    if (cpu->new_cpus)
        profile_warn(tally_profile(sum), "%u CPU%s came online; up to %d ms on each went unsampled",
                     cpu->new_cpus, cpu->new_cpus == 1 ? "" : "s",
                     (int)(UPKEEP_INTERVAL / MILLISECOND));
    *cpu = (struct cpu_time){cpu->in,
                             cpu->delivered,
                             .accounted = now,
                             .accounted_delivered = cpu->delivered,
                             .accounted_damaged = cpu->in->damaged_samples,
                             .accounted_unjudged = cpu->in->unjudged_samples};
}

const struct collector cpu_collector = {
    {create, g_free, .upkeep = upkeep, .stop = stop, .cut = cut}, collect};
