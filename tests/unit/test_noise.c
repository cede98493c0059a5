#include "unit.h"

#include "profile/noise.h"

#include <glib.h>
#include <math.h>

static void assert_close(double value, double expected, double fraction)
{
    if (!(fabs(value / expected - 1) <= fraction))
        g_error("%.9g is not %.9g", value, expected);
}

static void thresholds_are_those_of_the_tables(void **state)
{
    assert_close(student_threshold(0.05, 4), 2.776, 3e-4);
    assert_close(student_threshold(0.01, 8), 3.355, 3e-4);
    assert_close(student_threshold(0.001, 30), 3.646, 3e-4);
    assert_close(student_threshold(0.05, 1e9), 1.95996, 1e-5);
}

/* With one or two degrees of freedom, and with very many, the tail has a closed form. */
static void thresholds_hold_far_into_the_tail(void **state)
{
    for (int power = 2; power <= 12; power++) {
        double alpha = pow(10, -power);

        assert_close(student_threshold(alpha, 1), 1 / tan(G_PI * alpha / 2), 1e-6);
        assert_close(student_threshold(alpha, 2), (1 - alpha) * sqrt(2 / (alpha * (2 - alpha))),
                     1e-6);
        assert_close(erfc(student_threshold(alpha, 1e6) / G_SQRT2), alpha, 1e-3);
    }
}

static void runs_that_agree_exactly_still_have_a_margin(void **state)
{
    struct series ones = {.sum = 3, .squares = 3, .grain = 1, .runs = 3};
    struct series none = {.grain = 1, .runs = 3};

    assert_close(noise_from_spread(&ones, &none, 0.05), 2.776 * sqrt(2.0 / 3), 3e-4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thresholds_are_those_of_the_tables),
        cmocka_unit_test(thresholds_hold_far_into_the_tail),
        cmocka_unit_test(runs_that_agree_exactly_still_have_a_margin),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
