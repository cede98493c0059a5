/* How far a share estimated from samples may be from the true one. */
#pragma once

#include <stdbool.h>

struct interval {
    double low;
    double high;
};

/* Wilson's 95% interval for `hits` out of `total` independent samples, as fractions. */
struct interval share_interval(double hits, double total);

/* Whether two counts from one set of samples are too close to rank, by a sign test at 95%. */
bool counts_too_close(double a, double b);
