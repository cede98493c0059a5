/* Samples and waits find their timed executions, whenever those are logged. */
#include "base/time.h"
#include "pipeline/joiner.h"
#include "profile/slowness.h"
#include "unit.h"

#include <string.h>

enum {
    SAMPLES,
    WALL
};

struct scene {
    struct rows rows;
    joiner *joiner;
    execution_log *log;
    int64_t now;
};

static struct scene begin(void)
{
    struct scene s = {{profile_new(), key_set_new()}, NULL, execution_log_new(), SECOND};

    profile_add_sample_type(s.rows.profile, TYPE_SAMPLES, "count");
    profile_add_sample_type(s.rows.profile, TYPE_WALL, "nanoseconds");
    profile_add_labels(s.rows.profile, &(struct profile_label){0}, 1);
    return s;
}

/* Its running time comes with no time of its own, as that of --wall does. */
static void tick(struct scene *s, uint64_t key, int64_t time)
{
    uint32_t row = rows_add(&s->rows, (struct row_key){.is_timed = true});
    struct open_executions open = {{key}, {profile_add_string(s->rows.profile, "op")}};

    s->joiner = s->joiner ? s->joiner : joiner_new(&s->rows, NULL);
    profile_values(s->rows.profile, row)[SAMPLES]++;
    profile_values(s->rows.profile, row)[WALL] += 1000;
    joiner_add(s->joiner, (struct piece){time, 1, row, SAMPLES}, &open);
}

static void end(const struct scene *s, uint64_t key, int64_t start, int64_t duration)
{
    execution_log_add_ended(s->log, key, "op", start, &(struct execution){duration, start, key});
}

static void upkeep(struct scene *s)
{
    joiner_join(s->joiner, s->log, s->now);
    execution_log_turn(s->log, s->now);
}

static profile *finish(struct scene *s)
{
    joiner_finish(s->joiner, s->log, s->now);
    execution_log_cut(s->log, s->now, s->rows.profile, 1);
    joiner_free(s->joiner);
    execution_log_free(s->log);
    key_set_free(s->rows.keys);
    return s->rows.profile;
}

static int64_t sum_of(const profile *p, int type, enum enclosing_kind kind, int64_t beyond)
{
    int64_t sum = 0;

    for (guint i = 0; i < p->samples->len; i++) {
        g_autoptr(GArray) all = profile_executions(p, profile_sample(p, i)->labels);
        const struct enclosing *one = (const struct enclosing *)all->data;

        if (all->len && one->kind == kind && enclosing_is_beyond(one, beyond))
            sum += profile_values(p, i)[type];
    }
    return sum;
}

static void each_tick_gets_its_own_execution_though_keys_come_back(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct scene s = begin();
    int64_t slow = 0, unlogged = 0, count = 5000;

    for (int64_t i = 0; i < count; i++) {
        int64_t duration = (int64_t)g_rand_int_range(random, 1000, 20000) * 1000 + i % 1000;
        uint64_t key = 1 + (uint64_t)i % 3;

        tick(&s, key, s.now + g_rand_int_range(random, 0, (int)duration));
        if (i % 50 == 7) {
            execution_log_add_open(s.log, key, s.now);
            upkeep(&s);
        }
        if (duration > 4 * MILLISECOND)
            end(&s, key, s.now, duration);
        unlogged += duration <= 4 * MILLISECOND;
        slow += duration > 15 * MILLISECOND;
        s.now += duration;
    }
    g_autoptr(profile) p = finish(&s);
    assert_int_equal(profile_total(p, WALL), count * 1000);
    assert_int_equal(sum_of(p, SAMPLES, ENCLOSING_KEPT, 0), KEPT_EXECUTIONS);
    assert_int_equal(sum_of(p, WALL, ENCLOSING_ENDED, 15 * MILLISECOND),
                     (slow - KEPT_EXECUTIONS) * 1000);
    assert_int_equal(sum_of(p, SAMPLES, ENCLOSING_UNLOGGED, -1), unlogged);
    g_autoptr(GHashTable) by_op = profile_logged_by_op(p);
    const GArray *logged = g_hash_table_lookup(by_op, "op");
    assert_non_null(logged);
    for (guint i = 0; i < logged->len; i++)
        count -= g_array_index(logged, struct logged_class, i).count;
    assert_int_equal(count, unlogged);
}

static void an_execution_that_stays_open_holds_no_rows_or_ticks_without_bound(void **state)
{
    struct scene s = begin();

    for (int turn = 0; turn < 20; turn++) {
        for (int i = 0; i < 10000; i++)
            tick(&s, 1, s.now++);
        execution_log_add_open(s.log, 1, 0);
        upkeep(&s);
    }
    assert_true(sum_of(s.rows.profile, SAMPLES, ENCLOSING_OPEN, 0) >= 100000);
    execution_log_add_open(s.log, 1, 0);
    g_autoptr(profile) p = finish(&s);
    assert_int_equal(sum_of(p, SAMPLES, ENCLOSING_OPEN, SECOND / 2), 200000);
    assert_true(p->samples->len < 5);
}

static void a_tick_that_comes_after_its_execution_is_forgotten_is_not_taken_for_brief(void **state)
{
    struct scene s = begin();

    tick(&s, 1, s.now);
    for (int turn = 0; turn < 3; turn++, s.now += SECOND)
        upkeep(&s);
    tick(&s, 2, SECOND);
    g_autoptr(profile) p = finish(&s);
    assert_int_equal(sum_of(p, SAMPLES, ENCLOSING_UNLOGGED, -1), 1);
    assert_int_equal(profile_total(p, SAMPLES), 2);
    assert_non_null(strstr(profile_comment(p, 0), "1 samples and waits could not be matched"));
}

static void any_executions_read_back_as_they_were_written(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(profile) p = profile_new();
    uint32_t none = profile_add_labels(p, &(struct profile_label){0}, 1);

    for (int round = 0; round < 1000; round++) {
        char op[5] = "";
        struct enclosing one = {op, (enum enclosing_kind)(round % ENCLOSING_KINDS),
                                INT64_MAX >> round % 63, g_rand_int(random),
                                UINT64_MAX - g_rand_int(random)};
        g_autoptr(GString) text = executions_begin();

        for (int i = 0; i < 4; i++)
            op[i] = "; \\,1a"[g_rand_int_range(random, 0, 6)];
        executions_append(text, &one);
        executions_append(text, &one);
        g_autoptr(GArray) all =
            profile_executions(p, profile_extend_labels(p, none, LABEL_EXECUTIONS, text->str));
        assert_int_equal(all->len, 2);
        const struct enclosing *read = &g_array_index(all, struct enclosing, 1);
        assert_string_equal(read->op, op);
        assert_true(read->kind == one.kind && read->duration == one.duration &&
                    read->start == one.start && read->tag == one.tag);
        assert_in_range(duration_class(one.start), one.start, one.start + one.start / 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_tick_gets_its_own_execution_though_keys_come_back),
        cmocka_unit_test(an_execution_that_stays_open_holds_no_rows_or_ticks_without_bound),
        cmocka_unit_test(a_tick_that_comes_after_its_execution_is_forgotten_is_not_taken_for_brief),
        cmocka_unit_test(any_executions_read_back_as_they_were_written),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
