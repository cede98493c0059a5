#include "unit.h"

#include "base/time.h"
#include "collect/wall/parallelism.h"
#include "profile/facts.h"
#include "profile/ops.h"

#define PHASE (300 * MILLISECOND)

struct times_alone {
    int64_t serial, compute;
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
 * One thread runs "serial" for a phase. Then two run "compute" for a phase each, one of them
 * starting `lead` sooner. `lone_ticks` of their 600 ticks find a thread alone.
 */
static struct times_alone run_phases(int64_t lead, int lone_ticks)
{
    g_autoptr(tally) sum = tally_new(MILLISECOND, true);
    parallelism *threads = parallelism_new();

    parallelism_change(threads, 0, THREAD_GONE, THREAD_RUNNING);
    parallelism_begin(threads, 0);
    tick(threads, sum, "serial", 300);
    tick(threads, sum, "compute", lone_ticks);
    parallelism_change(threads, PHASE + lead, THREAD_GONE, THREAD_RUNNING);
    tick(threads, sum, "compute", 600 - lone_ticks);
    parallelism_change(threads, 2 * PHASE, THREAD_RUNNING, THREAD_GONE);
    tally_add_time(sum, site_of(sum, "serial"), THREAD_RUNNING, PHASE);
    tally_add_time(sum, site_of(sum, "compute"), THREAD_RUNNING, 2 * PHASE);
    parallelism_settle(threads, sum, 2 * PHASE + lead);
    parallelism_free(threads);

    g_autoptr(symbolizer) names = symbolizer_new(&(struct symbolizer_options){0});
    g_autoptr(profile) p = tally_resolve(sum, names);
    return (struct times_alone){profile_fact(p, FACT_OP_ALONE, "serial"),
                                profile_fact(p, FACT_OP_ALONE, "compute")};
}

static void assert_near(int64_t ns, int64_t expected)
{
    assert_in_range(ABS(ns - expected), 0, 1);
}

static void an_op_that_was_always_alone_takes_none_of_anothers_error(void **state)
{
    for (int lone_ticks = 12; lone_ticks <= 40; lone_ticks++) {
        struct times_alone alone = run_phases(10 * MILLISECOND, lone_ticks);

        assert_near(alone.serial, PHASE);
        assert_near(alone.compute, 20 * MILLISECOND);
    }
}

static void the_ops_never_ran_alone_for_longer_than_was_measured(void **state)
{
    for (int lone_ticks = 0; lone_ticks <= 600; lone_ticks += 50) {
        struct times_alone alone = run_phases(0, lone_ticks);

        assert_near(alone.serial + alone.compute, PHASE);
        assert_true(alone.compute >= 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_op_that_was_always_alone_takes_none_of_anothers_error),
        cmocka_unit_test(the_ops_never_ran_alone_for_longer_than_was_measured),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
