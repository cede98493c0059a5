/*
 * A rule planner whose stacks rank its rules wrongly.
 *
 * Firing a rule has two halves. The rule's own function proposes alternatives, which is cheap.
 * After it has returned, the on_match() that all rules share costs each alternative, which is not.
 * A stack profile gives a rule only the first half: it ranks push_filter first and merge_join
 * last. Ops cover the whole firing, and rank them the other way round.
 *
 *     planner [SECONDS]
 */
#include <opscope.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))
#define STEPS_TO_COST_A_PLAN 1000

struct rule {
    const char *name;
    int (*propose)(uint64_t *plan); /* changes the plan; returns how many alternatives it made */
    opscope_id op;
};

/* Busy work. As a function, even inlined, it would have all the self time. */
#define SEARCH(plan, steps)                                                                        \
    for (int step = 0; step < (steps); step++)                                                     \
    (plan) = ((plan) ^ (plan) >> 29) * 0x9e3779b97f4a7c15U

/* A rule that searches for `steps` and comes up with that many alternatives. */
#define RULE(name, steps, alternatives)                                                            \
    static NOINLINE int name(uint64_t *plan)                                                       \
    {                                                                                              \
        SEARCH(*plan, steps);                                                                      \
        return alternatives;                                                                       \
    }

RULE(merge_join, 1000, 45)
RULE(hash_join, 2000, 14)
RULE(index_scan, 3000, 7)
RULE(sort_remove, 4000, 4)
RULE(project_merge, 4500, 2)
RULE(limit_pushdown, 5000, 1)
RULE(push_filter, 7500, 0)

static NOINLINE uint64_t cost_plan(uint64_t plan)
{
    SEARCH(plan, STEPS_TO_COST_A_PLAN);
    return plan;
}

static NOINLINE void on_match(const struct rule *rule, uint64_t *plan)
{
    for (int alternatives = rule->propose(plan); alternatives > 0; alternatives--)
        *plan = cost_plan(*plan);
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    struct rule rules[] = {
        {"merge_join", merge_join, 0},       {"hash_join", hash_join, 0},
        {"index_scan", index_scan, 0},       {"sort_remove", sort_remove, 0},
        {"project_merge", project_merge, 0}, {"limit_pushdown", limit_pushdown, 0},
        {"push_filter", push_filter, 0},
    };
    const size_t count = sizeof rules / sizeof *rules;
    double deadline = now() + (argc > 1 ? strtod(argv[1], NULL) : 5);
    uint64_t plan = 1;
    long rounds = 0;

    for (size_t i = 0; i < count; i++)
        rules[i].op = opscope_register(rules[i].name);
    for (; now() < deadline; rounds++) {
        /* Each round starts anywhere: rounds that are all alike could fall in step with a timer. */
        for (size_t i = 0, first = (plan >> 32) % count; i < count; i++) {
            const struct rule *rule = &rules[(first + i) % count];
            OPSCOPE_COUNTED(rule->op);
            on_match(rule, &plan);
        }
    }
    printf("planned %ld rounds\n", rounds);
    return plan == 0;
}
