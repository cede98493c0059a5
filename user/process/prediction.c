#include "process/prediction.h"

#include "base/caller.h"
#include "base/fd.h"
#include "process/launch.h"
#include "symbols/dynamic.h"

#include <grp.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_LIBRARIES 4096
#define MAX_WORDS 64

static void become_caller(void *caller)
{
    const struct caller *user = caller;

    if (user->uid && (setgroups(0, NULL) != 0 || setgid(user->gid) != 0 || setuid(user->uid) != 0))
        _exit(1);
}

/* What ldd prints. Only a dynamic linker of the system's is trusted to run nothing for it. */
static char *list_libraries(const elf_file *program, const Elf64_Phdr *interpreter)
{
    char linker[256] = "";
    char *argv[] = {linker, "--list", (char *)elf_file_path(program), NULL};
    struct caller caller = {0};
    struct stat status;
    char *output = NULL;

    caller_of_sudo(&caller);
    if (fd_read_at(elf_file_fd(program), linker, MIN(interpreter->p_filesz, sizeof linker - 1),
                   interpreter->p_offset) &&
        g_regex_match_simple("^(/usr)?/lib[-\\w/]*/ld-[-.\\w]+$", linker, 0, 0) &&
        stat(linker, &status) == 0 && status.st_uid == 0)
        g_spawn_sync(NULL, argv, NULL, G_SPAWN_STDERR_TO_DEV_NULL, become_caller, &caller, &output,
                     NULL, NULL, NULL);
    return output;
}

static GPtrArray *predict_program(const char *path)
{
    g_autoptr(GPtrArray) program = g_ptr_array_new_with_free_func((GDestroyNotify)elf_file_unref);
    elf_file *file = elf_file_open(path, NULL);

    if (!file)
        return NULL;
    g_ptr_array_add(program, file);
    uint64_t library;
    /* A position-independent Go program names a dynamic linker even if it needs no library. */
    const Elf64_Phdr *interpreter =
        dynamic_tag(file, DT_NEEDED, &library) ? elf_file_segment(file, PT_INTERP) : NULL;
    g_autofree char *listing = interpreter ? list_libraries(file, interpreter) : NULL;
    g_auto(GStrv) lines = g_strsplit(listing ? listing : "", "\n", MAX_LIBRARIES);

    /* NAME => PATH (ADDRESS), or PATH (ADDRESS) */
    for (char **line = lines; *line; line++) {
        char *arrow = strstr(*line, " => ");
        char *end = g_strrstr(*line, " (0x");
        if (!end)
            continue;
        *end = '\0';
        if ((file = elf_file_open(arrow ? arrow + 4 : g_strchug(*line), NULL)))
            g_ptr_array_add(program, file);
    }
    return interpreter && program->len == 1 ? NULL : g_steal_pointer(&program);
}

GPtrArray *predict_programs(char **argv, bool *is_open)
{
    GPtrArray *programs = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

    for (size_t i = 0; argv[i] && i < MAX_WORDS; i++) {
        g_autofree char *path = g_find_program_in_path(argv[i]);
        GPtrArray *program = path ? predict_program(path) : NULL;

        *is_open |= path && (!program || launch_is_shell(path));
        if (program)
            g_ptr_array_add(programs, program);
    }
    return programs;
}
