#include "formats/source.h"

#include "base/error.h"
#include "base/fd.h"
#include "formats/folded_read.h"
#include "formats/gzip.h"
#include "formats/lines.h"
#include "formats/pprof_read.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define FIRST_READ ((size_t)64 * 1024)

const char *source_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

/* gzip makes data that does not compress a little larger. */
static size_t packed_limit(size_t limit)
{
    return limit + limit / 1000 + 4096;
}

static GBytes *read_all(int fd, size_t limit, GError **error)
{
    size_t most = packed_limit(limit);
    g_autofree char *data = NULL;
    size_t size = 0, room = 0;
    struct stat status;

    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (size_t)status.st_size > most)
        size = most + 1;
    while (size <= most) {
        if (size == room)
            data = g_realloc(data, room = MIN(MAX(2 * room, FIRST_READ), most + 1));
        ssize_t got = read(fd, data + size, room - size);
        if (got == 0)
            return g_bytes_new_take(g_steal_pointer(&data), size);
        if (got < 0 && errno == EISDIR)
            return fail_null(error, "it is a folder; name the files in it");
        if (got < 0 && errno != EINTR)
            return fail_null(error, "cannot read it: %s", g_strerror(errno));
        size += (size_t)MAX(got, 0);
    }
    fail_too_large(limit, error);
    return NULL;
}

/* Ours start with a packet that holds a clock snapshot, whose first clock is the monotonic one. */
static bool is_timeline(const char *data, size_t size)
{
    return size > 8 && data[0] == '\n' && data[2] == 0x32 && data[4] == '\n' &&
           memcmp(data + 6, "\b\3", 2) == 0;
}

static bool refuse_other_formats(GBytes *content, GError **error)
{
    static const struct {
        const char *start;
        const char *message;
    } others[] = {
        {"PERFILE2", "it is perf's own format; fold it first: perf script report stackcollapse"},
        {"\177ELF", "it is a program, not a profile; name the profile"},
        {"PK\3\4", "it is a zip archive; unpack it first"},
        {"\x28\xb5\x2f\xfd", "it is compressed with zstd; use: zstd -dc FILE | opscope ... -"},
        {"\3757zXZ", "it is compressed with xz; use: xz -dc FILE | opscope ... -"},
        {"BZh91AY", "it is compressed with bzip2; use: bzip2 -dc FILE | opscope ... -"},
        {"\x1f\x8b", "it is compressed twice; use: gzip -dc FILE | opscope ... -"},
    };
    gsize size;
    const char *data = g_bytes_get_data(content, &size);

    if (size == 0)
        return fail(error, "it is empty; see whether the program that wrote it failed");
    if (is_timeline(data, size))
        return fail(
            error,
            "it is a timeline, which only Perfetto opens; record with a second -o FILE.pb.gz");
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (size >= strlen(others[i].start) &&
            memcmp(data, others[i].start, strlen(others[i].start)) == 0)
            return fail(error, "%s", others[i].message);
    return true;
}

profile *source_decode(GBytes *content, struct source_options options, struct source_kind *kind,
                       GError **error)
{
    g_autoptr(GBytes) bytes = content;
    bool is_gzip = gzip_is_packed(bytes);
    size_t size = g_bytes_get_size(bytes);

    if (is_gzip && !gzip_measure(bytes, options.limit, &size, error))
        return NULL;
    if (size > options.limit) {
        fail_too_large(options.limit, error);
        return NULL;
    }
    if (is_gzip) {
        g_autoptr(GBytes) packed = bytes;
        bytes = gzip_decompress(packed, size);
    }
    if (!refuse_other_formats(bytes, error))
        return NULL;
    bool is_folded = lines_have_mark(bytes) || !pprof_is_likely(bytes);
    if (kind)
        *kind = (struct source_kind){is_gzip, is_folded};
    return is_folded ? folded_decode(bytes, options.limit, error)
                     : pprof_decode(bytes, options.limit, options.strict, error);
}

static GBytes *read_path(const char *path, size_t limit, GError **error)
{
    if (strcmp(path, "-") == 0)
        return isatty(STDIN_FILENO) ? fail_null(error, "it is a terminal; pipe a profile in")
                                    : read_all(STDIN_FILENO, limit, error);
    g_auto(owned_fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? fail_null(error, "cannot open it: %s", g_strerror(errno))
                  : read_all(fd, limit, error);
}

profile *source_read(const char *path, struct source_options options, struct source_kind *kind,
                     GError **error)
{
    GBytes *content = read_path(path, options.limit, error);
    profile *p = content ? source_decode(content, options, kind, error) : NULL;

    if (!p)
        g_prefix_error(error, "%s: ", source_name(path));
    return p;
}
