#include "profile/timeline.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct timeline {
    FILE *file;
    int failure; /* the errno of the first write that failed */
};

timeline *timeline_new(GError **error)
{
    /* Not /tmp by choice, which is often memory. */
    const char *folder =
        g_getenv("TMPDIR") || access("/var/tmp", W_OK) ? g_get_tmp_dir() : "/var/tmp";
    g_autofree char *path = g_build_filename(folder, "opscope-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

    if (fd < 0)
        return fail_null(error, "cannot keep the timeline in %s: %s; set TMPDIR to another folder",
                         folder, g_strerror(errno));
    unlink(path);
    timeline *moments = g_new0(timeline, 1);
    moments->file = fdopen(fd, "w+");
    return moments;
}

void timeline_free(timeline *moments)
{
    if (moments)
        fclose(moments->file);
    g_free(moments);
}

void timeline_add(timeline *moments, const struct moment *moment)
{
    if (!moments->failure && fwrite_unlocked(moment, sizeof *moment, 1, moments->file) != 1)
        moments->failure = errno;
}

bool timeline_rewind(timeline *moments, GError **error)
{
    if (!moments->failure && fseek(moments->file, 0, SEEK_SET) != 0)
        moments->failure = errno;
    return !moments->failure ||
           fail(error, "cannot keep the timeline: %s; set TMPDIR to a folder with more room",
                g_strerror(moments->failure));
}

bool timeline_next(timeline *moments, struct moment *moment)
{
    return fread_unlocked(moment, sizeof *moment, 1, moments->file) == 1;
}
