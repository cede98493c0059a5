/* Both kinds of interner keep their indices while their tables grow. */
#include "unit.h"

#include "base/interner.h"
#include "base/key_set.h"

#include <string.h>

/* So many that some have the same hash of 32 bits. */
#define MANY 400000

static void strings_keep_their_indices_and_their_places(void **state)
{
    g_autoptr(interner) set = interner_new();
    const void *first = interner_get(set, interner_add(set, "0", 1), NULL);
    char text[16];
    uint32_t index;
    size_t size;

    for (int pass = 0; pass < 2; pass++)
        for (uint32_t i = 0; i < MANY; i++) {
            g_snprintf(text, sizeof text, "%u", i);
            assert_int_equal(interner_find(set, text, strlen(text), &index), pass || !i);
            assert_int_equal(interner_add(set, text, strlen(text)), i);
            assert_string_equal(interner_get(set, i, &size), text);
            assert_int_equal(size, strlen(text));
        }
    assert_int_equal(interner_count(set), MANY);
    assert_ptr_equal(interner_get(set, 0, NULL), first);
}

static void zeros_differ_by_their_number(void **state)
{
    g_autoptr(interner) set = interner_new();
    static const char zeros[20];

    assert_int_equal(interner_add(set, NULL, 0), 0);
    for (size_t size = 0; size <= sizeof zeros; size++) {
        assert_int_equal(interner_add(set, zeros, size), size);
        assert_int_equal((uintptr_t)interner_get(set, (uint32_t)size, NULL) % 8, 0);
    }
}

/* The first is all zeros, and many differ in just one word. */
static struct key key_number(uint32_t i)
{
    return (struct key){{i % 64, i / 64 % 64, i / 64 / 64}};
}

static void keys_keep_their_indices(void **state)
{
    g_autoptr(key_set) set = key_set_new();
    uint32_t index = 0;

    for (uint32_t i = 0; i < MANY; i++) {
        assert_false(key_set_find(set, key_number(i), &index));
        assert_int_equal(key_set_add(set, key_number(i)), i);
    }
    for (uint32_t i = 0; i < MANY; i++) {
        struct key wanted = key_number(i), kept = key_set_get(set, i);

        assert_true(key_set_find(set, wanted, &index));
        assert_int_equal(index, i);
        assert_memory_equal(&kept, &wanted, sizeof kept);
    }
    assert_int_equal(key_set_count(set), MANY);
}

static void keys_that_are_added_together_may_repeat_and_outgrow_the_table(void **state)
{
    g_autoptr(key_set) set = key_set_new();
    struct key keys[300];
    uint32_t indices[G_N_ELEMENTS(keys)];

    for (uint32_t i = 0; i < G_N_ELEMENTS(keys); i++)
        keys[i] = key_number(i % 100);
    key_set_add_all(set, keys, G_N_ELEMENTS(keys), indices);
    for (uint32_t i = 0; i < G_N_ELEMENTS(keys); i++)
        assert_int_equal(indices[i], i % 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_keep_their_indices_and_their_places),
        cmocka_unit_test(zeros_differ_by_their_number),
        cmocka_unit_test(keys_keep_their_indices),
        cmocka_unit_test(keys_that_are_added_together_may_repeat_and_outgrow_the_table),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
