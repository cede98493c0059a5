/*
 * What a recording knows besides its samples: losses, counts, warnings. Each fact is a comment
 *
 *     #opscope.1 RECORDING KIND VALUE NAME
 *
 * pprof hides comments that start with "#", and its merge drops repeated ones, hence the random
 * RECORDING id. Profiles merge by keeping all their facts; readers add up those of one KIND and
 * NAME, and pass over kinds that they do not know.
 */
#pragma once

#include "profile/profile.h"

/* Each KIND follows, with what its NAME and its VALUE are. */
#define FACT_SAMPLES "samples" /* "taken" or "lost"; how many */
/* A cause: "ring", "no_timer", "damaged" or "unknown"; how many samples it lost. */
#define FACT_LOST "lost"
#define FACT_EXTENT "extent" /* EXTENT_RUN or EXTENT_WINDOW; 1 */
/* "busy" or "all", with ns over all CPUs; or "runnable", with ns over all the machine's threads. */
#define FACT_MACHINE "machine"
#define FACT_SOURCE "source"   /* a source of ops that a target was seen to have; 1 */
#define FACT_RUNTIME "runtime" /* see runtime.h; the samples of processes that have it */
#define FACT_RATE "rate"       /* "ticks", the "ns" that they took, and "overruns" */
/* "loader", which means the opscope process; the samples that it unwound because BPF could not. */
#define FACT_UNWOUND "unwound"
#define FACT_COUNT "count"       /* an op; the sum of its opscope_count() in the window */
#define FACT_RUNNING "running"   /* a number of threads; ns during which exactly that many ran */
#define FACT_OP_TIME "op_time"   /* an op; ns that threads ran in it, the base of the next 3 */
#define FACT_OP_PEERS "op_peers" /* an op; those ns, each times the number of threads running */
#define FACT_OP_ALONE "op_alone" /* an op; ns in which it alone ran, of several threads */
/* An op; the part of FACT_OP_ALONE in which another thread was waiting for a CPU. */
#define FACT_OP_QUEUED "op_queued"
/* Data, a space and an op; how many of its timed executions ended. See latency.h. */
#define FACT_LATENCY "latency"
/* Likewise; how many of those were logged, and so are linked to samples. See executions.h. */
#define FACT_LOGGED "logged"
/* An op; 1. A filter removed some of its samples, so readers ignore the other facts about it. */
#define FACT_PARTIAL "partial"
/* A perf event, which is a sample type too; how often it occurred in the targets. */
#define FACT_EVENT "event"
#define FACT_EVENT_SAMPLES "event_samples" /* such an event; the samples of it that are here */
#define FACT_EVENT_LOST "event_lost"       /* such an event; how many its lost samples stood for */
/* "time"; 1. Only a range of time was kept, so readers ignore the values of all other facts. */
#define FACT_CUT "cut"
/* The KIND and NAME of a FACT_SAMPLES or FACT_MACHINE; its value before the range was cut out. */
#define FACT_UNCUT "uncut"
/* A probed function or USDT pair; how often its probes fired. */
#define FACT_PROBE_HITS "probe_hits"
#define FACT_PROBE_COST "probe_cost" /* the same; their estimated overhead in ns */
#define FACT_RECIPE "recipe"         /* one that would have fitted a target; 1 */

#define EXTENT_RUN "run"       /* of a command, from its start to its end */
#define EXTENT_WINDOW "window" /* any other stretch of time */

#define SOURCE_LIBOPSCOPE "libopscope"
#define SOURCE_VARIABLE "variable" /* --op-from, for an op */
#define SOURCE_PROBE "probe"       /* --op-call or --op-usdt */

/* Comments for people, which every viewer shows. */
#define COMMENT_WARNING_PREFIX "opscope warning: "

struct fact {
    char *name;
    int64_t value;
};

/* `recording` is the same random number for all the facts of one profile. */
void profile_add_fact(profile *p, uint64_t recording, const char *kind, const char *name,
                      int64_t value);

/* One struct fact for each name of that kind, with the values added up, in order of appearance. */
GArray *profile_facts(const profile *p, const char *kind);

/*
 * Returns each fact of a kind whose NAME is a word of data and then an op, without adding them up.
 */
GArray *profile_facts_with_data(const profile *p, const char *kind);
/* The op in such a NAME; NULL if there is none. */
const char *fact_op_after_data(const char *name);

/* The sum for one name; 0 if there is none. */
int64_t profile_fact(const profile *p, const char *kind, const char *name);

/* Returns a FACT_SAMPLES or FACT_MACHINE of the whole files, even after profile_cut(). */
int64_t profile_uncut_fact(const profile *p, const char *kind, const char *name);

/* The rate in Hz that the timer achieved; 0 if the profile does not say. */
double profile_achieved_rate(const profile *p);

/* Whether a comment is a fact. */
bool comment_is_fact(const char *comment);

/* The op that a fact is about; NULL for any other comment. It points into the comment. */
const char *comment_fact_op(const char *comment);

/* Adds the same fact once more, under another RECORDING, so that pprof's merge keeps both. */
void profile_repeat_fact(profile *p, const char *comment);

bool profile_is_cut(const profile *p);

/* Drops the facts that are sums over a whole recording, which do not hold for a range of time. */
void profile_drop_untimed_facts(profile *p);

/* The warnings, each once and without its prefix. The strings are borrowed from the profile. */
GPtrArray *profile_warnings(const profile *p);

/* Adds a warning, unless the profile has it already. */
void profile_warn(profile *p, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same for an error, which may be NULL. */
void profile_warn_of(profile *p, const GError *error);
