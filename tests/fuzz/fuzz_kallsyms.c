/* The kernel's lists of symbols and, after a NUL, of modules. Short run: 10000 inputs. */
#include "fuzz.h"
#include "symbols/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t split = strnlen((const char *)data, size);
    size_t rest = MIN(split + 1, size);
    g_auto(owned_fd) fd = fuzz_file(data, split);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *modules = g_strndup((const char *)data + rest, size - rest);
    g_autoptr(GArray) extents = kernel_code_parse_modules(modules);
    g_autoptr(kallsyms) names = kallsyms_read(path, extents);
    const uint64_t addresses[] = {0, 0xffffffff81000010, 0xffffffffc0000010, 0xffffffffc0100010,
                                  UINT64_MAX};

    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
        const char *owner;
        const char *name = kallsyms_find(names, addresses[i], &owner);
        g_assert(!name || !strpbrk(name, "\t\n"));
        g_assert(!strchr(owner, '\n'));
    }
    return 0;
}
