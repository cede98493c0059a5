/* Prints what eh_return_fp_distance() finds in each of a few functions: bytes, or "unknown". */
#include "arch/eh_return.h"
#include "unwind/fde_table.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>

/* It sets a frame pointer, runs `body`, and makes a call. Nothing ever calls it. */
#define FUNCTION(name, body)                                                                       \
    extern const char name[];                                                                      \
    __asm__(".pushsection .text\n.p2align 2\n" #name ":\n.cfi_startproc\n"                         \
            "stp x29, x30, [sp, #-16]!\nmov x29, sp\n" body "\nbl abort\n"                         \
            ".cfi_endproc\n.popsection")

FUNCTION(fixed, "sub sp, sp, #64");
FUNCTION(loop_after_it, "sub sp, sp, #64\n1: subs x0, x0, #1\nb.ne 1b");
FUNCTION(grown_in_loop, "1: sub sp, sp, #64\nsubs x0, x0, #1\nb.ne 1b");
FUNCTION(grown_on_one_path, "cbz x0, 1f\nsub sp, sp, #64\n1:");
FUNCTION(grown_by_register, "sub sp, sp, x0");

#define NAMED(name) {#name, name}

int main(void)
{
    const struct {
        const char *name, *code;
    } functions[] = {NAMED(fixed), NAMED(loop_after_it), NAMED(grown_in_loop),
                     NAMED(grown_on_one_path), NAMED(grown_by_register)};
    g_autoptr(elf_file) file = elf_file_open("/proc/self/exe", NULL);
    g_autoptr(fde_table) table = fde_table_new(file, FDE_EH_FRAME);

    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        const fde *entry =
            fde_table_find(table, (uintptr_t)functions[i].code - _r_debug.r_map->l_addr);
        int64_t distance;

        if (eh_return_fp_distance(file, entry, &distance))
            printf("%s %" PRId64 "\n", functions[i].name, distance);
        else
            printf("%s unknown\n", functions[i].name);
    }
    return 0;
}
