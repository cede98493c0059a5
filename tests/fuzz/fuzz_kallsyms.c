/* The kernel's list of symbols, in which modules and BPF programs choose their own names. */
#include "fuzz.h"
#include "symbols/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(owned_fd) fd = fuzz_file(data, size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(symtab) table = kallsyms_read(path);

    symtab_find(table, 0xffffffff81000010);
    return 0;
}
