/* A comparison for people. */
#pragma once

#include "views/comparison.h"
#include "views/table.h"

/* What the command line said. */
struct comparison_request {
    const char *path[SIDES];
    const char *filters;     /* or NULL */
    unsigned rows;           /* of each table */
    double fail_above;       /* a fraction */
    const GArray *regressed; /* struct regression; NULL if there is no such limit */
};

void comparison_write(const struct compared *result, const struct comparison_request *request,
                      const struct page *page);

/* "parse: cpu from 300 ms to 336 ms (+12.0%)" */
char *regression_describe(const struct compared *result, const struct regression *regression);
