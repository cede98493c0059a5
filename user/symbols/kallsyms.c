#include "symbols/kallsyms.h"

#include <stdlib.h>
#include <string.h>

symtab *kallsyms_read(const char *path)
{
    symtab *table = symtab_new();
    g_autofree char *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return table;
    /* ADDRESS TYPE NAME, and for a module a tab and [MODULE] */
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        char *rest;
        *end = '\0';
        struct symbol symbol = {.start = strtoull(line, &rest, 16)};
        if (!symbol.start || end - rest < 4 || !strchr("tTwW", rest[1]))
            continue;
        *strchrnul(rest, '\t') = '\0';
        symbol.name = rest + 3;
        symbol.rank = (int)strspn(symbol.name, "_");
        symtab_add(table, &symbol);
    }
    return table;
}
