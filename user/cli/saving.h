/* Writes what has been recorded, and tries hard not to lose it. */
#pragma once

#include "cli/output.h"

#define DEFAULT_OUTPUT "opscope.pb.gz"

struct output {
    const char *path;
    enum output_format format;
    bool keep_old;
};

/*
 * Chooses the formats for the values of -o (NULL for the default) and checks that all can be
 * written. Returns an array of struct output.
 */
GArray *saving_plan(const GPtrArray *paths, const char *format, GError **error);

/* If the write fails, the profile is saved elsewhere, and the error says where. */
bool saving_write(const profile *p, const struct output *output, GError **error);
