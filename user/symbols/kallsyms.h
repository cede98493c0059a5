/* The kernel's function names. */
#pragma once

#include "symbols/symtab.h"

/* Reads a file in the form of /proc/kallsyms. Empty if the addresses are hidden from us. */
symtab *kallsyms_read(const char *path);
