/* All that `opscope report` says of a profile, worked out once for its text and its JSON. */
#pragma once

#include "analysis/costs.h"
#include "analysis/events.h"
#include "analysis/function_detail.h"
#include "analysis/over_time.h"
#include "analysis/parallelism.h"
#include "analysis/shared_code.h"
#include "analysis/stretches.h"
#include "analysis/waits.h"
#include "analysis/wakers.h"

struct report_options {
    int sample_type;
    const char *group_key;
    const char *filters;  /* as they were typed; NULL if there is none */
    const char *op;       /* the one that the profile was filtered by, or NULL */
    const char *function; /* likewise */
    int64_t unfiltered_total;
    uint32_t limit;    /* of the rows in a table */
    const char *range; /* the filters of time among `filters`, or NULL */
    int64_t start;     /* what offsets count from */
    bool has_timeline;
    /* The suggested commands repeat the files, and the options other than --from and --to. */
    const char *files;
    const char *kept_options;
    const char *max_size; /* as it was typed, or NULL; of those options, `slow` needs only this */
    const GPtrArray *source_folders; /* may be NULL */
};

/* A line of the tree. */
struct op_row {
    const struct op_node *node;
    const struct op_node *too_close_to; /* its next sibling, if the two cannot be ranked; or NULL */
};

typedef struct report {
    const profile *profile;
    struct report_options options;
    struct measure measure;
    struct measure cpu;
    struct measure wall;
    int64_t incomplete; /* the value of the stacks that do not reach their root */
    functions *code;
    op_tree *ops;
    GArray *rows;    /* struct op_row */
    GArray *shared;  /* struct shared_function */
    GArray *details; /* struct function_detail, for each function of the name asked for */
    GArray *costs;   /* struct op_cost */
    GArray *events;  /* struct event_figures */
    GArray *waits;   /* struct op_waits */
    GArray *wakers;  /* struct op_waker */
    /* struct stretch */
    GArray *stretches;
    /* A file of `details` that was changed after the recording, or NULL. */
    const char *newer_source;
    struct parallelism parallelism;
    GPtrArray *latencies; /* of profile/latency.h */
    unsigned unreadable_latencies;
} report;

/* The profile and the options' strings are borrowed. */
report *report_new(const profile *p, const struct report_options *options, GError **error);
void report_free(report *r);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(report, report_free)

bool report_is_by_op(const report *r);
/* Whether it is of wall time, with CPU time beside it. */
bool report_is_of_wall(const report *r);
/* The profile must have times. */
over_time *report_over_time(const report *r, size_t most_bins);
/* With `is_brief`, FILE... stands for a long list of files. */
char *report_zoom_command(const report *r, const struct stretch *stretch, bool is_brief);
/* Returns the `opscope slow` command for the same files. FILE... stands for a long list. */
char *report_slow_command(const report *r);
/* Returns the recording's warnings, and then the report's own. The array owns its strings. */
GPtrArray *report_warnings(const report *r);
