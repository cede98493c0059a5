#include "cli/saving.h"

#include "base/error.h"
#include "formats/destination.h"

#include <string.h>
#include <unistd.h>

GArray *saving_plan(const GPtrArray *paths, const char *format, GError **error)
{
    g_autoptr(GArray) outputs = g_array_new(FALSE, FALSE, sizeof(struct output));

    for (guint i = 0; i < (paths ? paths->len : 1); i++) {
        struct output output = {.path = paths ? g_ptr_array_index(paths, i) : DEFAULT_OUTPUT,
                                .keep_old = !paths};
        if (!output_choose_format(output.path, format, OUTPUT_PPROF_GZIP, &output.format, error) ||
            !destination_check(output.path, error))
            return NULL;
        if (strcmp(output.path, "-") == 0 && output.format <= OUTPUT_PPROF && isatty(STDOUT_FILENO))
            return fail_null(error, "standard output is a terminal; redirect it, or name a file");
        g_array_append_val(outputs, output);
    }
    return g_steal_pointer(&outputs);
}

/* Returns where it went, or NULL. */
static char *save_elsewhere(const profile *p)
{
    const char *folders[] = {g_get_tmp_dir(), "/var/tmp", "/dev/shm", "."};
    g_autoptr(GBytes) content = output_render(p, OUTPUT_PPROF_GZIP, NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_strdup_printf("%s/opscope-%08x%08x.pb.gz", folders[i],
                                                g_random_int(), g_random_int());
        if (destination_save(path, content, false, NULL))
            return g_steal_pointer(&path);
    }
    return NULL;
}

bool saving_write(const profile *p, const struct output *output, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GBytes) content = output_render(p, output->format, &failure);

    if (content && destination_save(output->path, content, output->keep_old, &failure))
        return true;
    g_autofree char *rescued = save_elsewhere(p);
    char *remedy = strrchr(failure->message, ';');
    if (!rescued)
        return fail(error, "%s; nor could the profile be saved anywhere else", failure->message);
    return fail(error, "%.*s; the profile was saved as %s instead",
                remedy ? (int)(remedy - failure->message) : INT_MAX, failure->message, rescued);
}
