#include "unit.h"

#include "base/time.h"
#include "collect/wall/parallelism.h"
#include "profile/facts.h"
#include "profile/ops.h"

#define PHASE (300 * MILLISECOND)

struct times_alone {
    int64_t serial, early, late;
};

static struct tally_site site_of(tally *sum, const char *op)
{
    profile *p = tally_profile(sum);

    return (struct tally_site){
        tally_add_stack(sum, NULL, 0, END_WHOLE),
        profile_extend_labels(p, profile_add_labels(p, NULL, 0), LABEL_OP, op)};
}

static void tick(parallelism *threads, tally *sum, const char *op, int count)
{
    for (int i = 0; i < count; i++)
        parallelism_tick(threads, sum, site_of(sum, op));
}

/*
 * One thread runs "serial" for a phase, and then "early" for another. A second thread starts "late"
 * `lead` after that. Each op gets 300 ticks, of which the given numbers find it alone.
 */
static struct times_alone run_phases(int64_t lead, int early_alone, int late_alone)
{
    g_autoptr(tally) sum = tally_new(MILLISECOND, true);
    parallelism *threads = parallelism_new();

    parallelism_change(threads, 0, THREAD_GONE, THREAD_RUNNING);
    parallelism_begin(threads, 0);
    tick(threads, sum, "serial", 300);
    tick(threads, sum, "early", early_alone);
    parallelism_change(threads, PHASE + lead, THREAD_GONE, THREAD_RUNNING);
    tick(threads, sum, "early", 300 - early_alone);
    tick(threads, sum, "late", 300 - late_alone);
    parallelism_change(threads, 2 * PHASE, THREAD_RUNNING, THREAD_GONE);
    tick(threads, sum, "late", late_alone);
    tally_add_time(sum, site_of(sum, "serial"), THREAD_RUNNING, PHASE);
    tally_add_time(sum, site_of(sum, "early"), THREAD_RUNNING, PHASE);
    tally_add_time(sum, site_of(sum, "late"), THREAD_RUNNING, PHASE);
    parallelism_settle(threads, sum, 2 * PHASE + lead);
    parallelism_free(threads);

    g_autoptr(symbolizer) names = symbolizer_new(&(struct symbolizer_options){0});
    g_autoptr(profile) p = tally_resolve(sum, names);
    return (struct times_alone){profile_fact(p, FACT_OP_ALONE, "serial"),
                                profile_fact(p, FACT_OP_ALONE, "early"),
                                profile_fact(p, FACT_OP_ALONE, "late")};
}

/* Each op's time is rounded down. */
static void assert_near(int64_t ns, int64_t expected)
{
    assert_in_range(ABS(ns - expected), 0, 3);
}

static void an_op_that_was_always_alone_takes_none_of_anothers_error(void **state)
{
    /* The truth is 10 ticks each. An estimate can be at most doubled. */
    for (int ticks = 6; ticks <= 20; ticks++) {
        struct times_alone alone = run_phases(10 * MILLISECOND, ticks, ticks);

        assert_near(alone.serial, PHASE);
        assert_near(alone.early + alone.late, 20 * MILLISECOND);
    }
}

static void a_gross_error_leaves_the_measured_sum_and_no_negative_time(void **state)
{
    for (int ticks = 0; ticks <= 300; ticks += 50) {
        struct times_alone alone = run_phases(0, ticks, 10);

        assert_near(alone.serial + alone.early + alone.late, PHASE);
        assert_in_range(alone.early, 0, PHASE);
        assert_in_range(alone.late, 1, 10 * MILLISECOND);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_op_that_was_always_alone_takes_none_of_anothers_error),
        cmocka_unit_test(a_gross_error_leaves_the_measured_sum_and_no_negative_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
