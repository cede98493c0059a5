#include "unit.h"

#include "base/fd.h"
#include "base/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

static void a_read_that_failed_goes_on_where_it_stopped(void **state)
{
    g_autoptr(GByteArray) all = g_byte_array_new();
    int ends[2];

    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_true(fd_write_all(ends[1], "one", 3));
    assert_false(fd_read_all(ends[0], all));
    assert_int_equal(errno, EAGAIN);
    assert_true(fd_write_all(ends[1], "two", 3));
    close(ends[1]);
    assert_true(fd_read_all(ends[0], all));
    close(ends[0]);
    assert_int_equal(all->len, 6);
    assert_memory_equal(all->data, "onetwo", 6);
}

static void a_proc_file_that_got_no_descriptor_counts_as_a_shortage(void **state)
{
    unsigned before = fd_shortages();
    struct rlimit usual;

    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    g_autofree char *text = proc_read((uint32_t)getpid(), "comm");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_null(text);
    assert_int_equal(fd_shortages(), before + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_that_failed_goes_on_where_it_stopped),
        cmocka_unit_test(a_proc_file_that_got_no_descriptor_counts_as_a_shortage),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
