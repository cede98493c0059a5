/* How far a share estimated from samples may be from the true one. */
#pragma once

struct interval {
    double low;
    double high;
};

/* Wilson's 95% interval for `hits` out of `total` independent samples, as fractions. */
struct interval share_interval(double hits, double total);
