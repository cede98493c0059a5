#include "unit.h"

#include "profile/interval.h"
#include "profile/ops.h"

static profile *one_sample(const char *path, const char *sites)
{
    profile *p = profile_new();
    uint32_t mapping = profile_add_mapping(p, &(struct profile_mapping){0});
    uint32_t stack[3];
    struct profile_label labels[2] = {{0}};

    profile_add_sample_type(p, "samples", "count");
    stack[0] = profile_add_named_location(p, "leaf", mapping);
    stack[1] = profile_add_named_location(p, "[op] a real function", mapping);
    stack[2] = profile_add_named_location(p, "main", mapping);
    labels[0].key = profile_add_string(p, LABEL_OP_PATH);
    labels[0].text = profile_add_string(p, path);
    labels[1].key = profile_add_string(p, LABEL_SITES);
    labels[1].text = profile_add_string(p, sites);
    profile_add_sample(p, profile_add_stack(p, stack, 3), profile_add_labels(p, labels, 2));
    return p;
}

static void assert_placed(profile *p, enum op_frames placement, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t count;

    profile_place_ops(p, placement);
    const uint32_t *stack = profile_stack(p, profile_sample(p, 0)->stack, &count);
    while (count--)
        g_string_append_printf(text, "%s%s", profile_location_name(p, stack[count]),
                               count ? "|" : "");
    assert_string_equal(text->str, expected);
}

static void op_frames_can_be_moved_back_and_forth(void **state)
{
    g_autoptr(profile) p = one_sample("a;b\\;c", "1;3");

    assert_placed(p, OP_FRAMES_ROOT, "[op] a|[op] b;c|main|[op] a real function|leaf");
    assert_placed(p, OP_FRAMES_SITE, "main|[op] a|[op] a real function|leaf|[op] b;c");
    assert_placed(p, OP_FRAMES_NONE, "main|[op] a real function|leaf");
    assert_placed(p, OP_FRAMES_SITE, "main|[op] a|[op] a real function|leaf|[op] b;c");
}

static void nonsense_sites_lose_no_frame(void **state)
{
    g_autoptr(profile) p = one_sample("a;b;c", "99;x");

    assert_placed(p, OP_FRAMES_SITE, "main|[op] a real function|leaf|[op] a|[op] b|[op] c");
}

static void a_path_gives_back_the_names_that_went_in(void **state)
{
    const char *names[] = {"a;b", "\\", ";", "c\\;", "é", NULL};
    g_autoptr(GString) path = g_string_new(NULL);

    for (const char **name = names; *name; name++)
        op_path_append(path, *name);
    assert_string_equal(path->str, "a\\;b;\\\\;\\;;c\\\\\\;;é");
    g_auto(GStrv) split = op_path_split(path->str);
    assert_true(g_strv_equal(names, (const char **)split));
}

static void intervals_cover_the_truth_about_95_times_in_100(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    const double shares[] = {0.02, 0.3, 0.9};

    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++) {
        int covered = 0;
        for (int run = 0; run < 2000; run++) {
            int hits = 0;
            for (int sample = 0; sample < 1000; sample++)
                hits += g_rand_double(random) < shares[i];
            struct interval range = share_interval(hits, 1000);
            covered += range.low <= shares[i] && shares[i] <= range.high;
        }
        assert_in_range(covered, 1860, 1940);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(op_frames_can_be_moved_back_and_forth),
        cmocka_unit_test(nonsense_sites_lose_no_frame),
        cmocka_unit_test(a_path_gives_back_the_names_that_went_in),
        cmocka_unit_test(intervals_cover_the_truth_about_95_times_in_100),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
