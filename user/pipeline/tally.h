/*
 * The samples of one interval of a recording, added up but not yet named. A tally holds what it
 * needs of the processes, so it can go to another thread to be turned into a profile.
 */
#pragma once

#include "pipeline/joiner.h"
#include "records.h"
#include "symbols/symbolizer.h"

typedef struct tally tally;

struct tally_frame {
    uint64_t offset; /* in the image */
    uint32_t image;
};

/* A stack with its labels. */
struct tally_site {
    uint32_t stack;
    uint32_t labels; /* in tally_profile() */
    struct open_executions timed;
};

tally *tally_new(int64_t period, bool has_wall_time);
/* An empty one with the same sample types. */
tally *tally_new_like(const tally *other);
void tally_free(tally *sum);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tally, tally_free)

/*
 * Gives the next tally what it can use again. The finished one then neither takes nor lends images,
 * and may go to another thread.
 */
void tally_pass_on(tally *finished, tally *next);

/* Random, so it tells one tally from another where an address may not. */
uint64_t tally_id(const tally *sum);

/* The profile to be, which takes strings, labels and comments from the start. */
profile *tally_profile(tally *sum);

/* Takes its own references. `path` must be an interned GRefString, or NULL. */
uint32_t tally_add_image(tally *sum, const struct image *image);
/* The file that is to be the profile's first mapping. */
void tally_set_program(tally *sum, uint32_t image);

uint32_t tally_add_stack(tally *sum, const struct tally_frame *leaf_first, size_t count,
                         enum stack_end end);

/*
 * From here on the tally keeps times, which are those of kernel_now(). The tallies of one recording
 * have the same `origin`, so that their slots line up.
 */
void tally_keep_times(tally *sum, int64_t origin);
/* Sets the profile's start and duration. `epoch` turns kernel_now() into the time of day. */
void tally_set_window(tally *sum, int64_t start, int64_t end, int64_t epoch);

/*
 * Counts one sample, and returns its row, which will be its number in the profile. Without wall
 * time, it stands for a period of CPU time.
 */
uint32_t tally_add_sample(tally *sum, struct tally_site site, int64_t time);

/* Adds a span to a site's wall time in one state, and returns the row. */
uint32_t tally_add_span(tally *sum, struct tally_site site, enum thread_state state, int64_t start,
                        int64_t ns);

/*
 * The same for an amount that has no time of its own. It is spread like the row's spans or, if
 * there are none, like the site's samples. Running time is CPU time too.
 */
uint32_t tally_add_time(tally *sum, struct tally_site site, enum thread_state state, int64_t ns);

/* The same, spread like some spans (struct time_range). They may be NULL. */
void tally_add_during(tally *sum, struct tally_site site, enum thread_state state, int64_t ns,
                      const GArray *spans);

/*
 * Declares a sample type, before anything is counted, and returns its column. The default type
 * stays the last, which is where some viewers look for it.
 */
int tally_add_type(tally *sum, const char *type, const char *unit);
/* Adds to a declared type at a site where a thread was running. */
void tally_add_value(tally *sum, struct tally_site site, int column, int64_t value, int64_t time);

/* Joins what it has been given to the executions that it lay in; with `is_last`, all of it. */
void tally_join(tally *sum, const execution_log *log, int64_t now, bool is_last);

/* The same site in another tally. */
struct tally_site tally_import(tally *sum, const tally *from, struct tally_site site);

/* Notes something that was wrong with one sample; the profile will say with how many. */
void tally_warn(tally *sum, const char *format, ...) G_GNUC_PRINTF(2, 3);
void tally_add_fact(tally *sum, const char *kind, const char *name, int64_t value);

/* Names the frames and gives up the profile, without op frames. Only tally_free() may follow. */
profile *tally_resolve(tally *sum, symbolizer *names);
