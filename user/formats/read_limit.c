#include "formats/read_limit.h"

#include "base/error.h"

static char *describe(size_t limit)
{
    return limit % (1 << 20) ? g_strdup_printf("%zu bytes", limit)
                             : g_strdup_printf("%zu MiB", limit >> 20);
}

bool fail_too_large(size_t limit, GError **error)
{
    g_autofree char *size = describe(limit);

    return fail(error, "it holds more than the limit of %s; if you trust it, raise --max-size",
                size);
}

bool fail_too_much_memory(size_t limit, GError **error)
{
    g_autofree char *size = describe(limit);

    return fail(error,
                "it needs more memory than the limit of %s; if you trust it, raise --max-size",
                size);
}
