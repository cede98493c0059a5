#include "capture/cadence.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void the_timers_add_up_to_the_rate_and_can_be_told_apart(void **state)
{
    for (int64_t hertz = 500; hertz <= 5000; hertz++) {
        struct cadence timers = cadence_for(1000000000 / hertz, false);
        double sum = 0;

        assert_int_equal(timers.count, MAX_TIMERS);
        for (int i = 0; i < timers.count; i++) {
            assert_int_equal(timers.period[i] % MAX_TIMERS, i);
            assert_true(timers.period[i] >= timers.period[0]);
            sum += 1e9 / (double)timers.period[i];
        }
        assert_in_range((uint64_t)(sum / (double)hertz * 100000), 99995, 100005);
    }
}

static void a_timeline_and_extreme_rates_have_one_timer(void **state)
{
    struct cadence even = cadence_for(1003009, true), slow = cadence_for(10101010, false);

    assert_true(even.count == 1 && even.period[0] == 1003009);
    assert_true(slow.count == 1 && slow.period[0] == 10101010);
    assert_int_equal(cadence_for(50000, false).count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_timers_add_up_to_the_rate_and_can_be_told_apart),
        cmocka_unit_test(a_timeline_and_extreme_rates_have_one_timer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
