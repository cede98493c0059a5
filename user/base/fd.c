#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static int shortages;

int fd_checked(int result)
{
    if (result < 0 && (errno == EMFILE || errno == ENFILE))
        g_atomic_int_inc(&shortages);
    return result;
}

unsigned fd_shortages(void)
{
    return (unsigned)g_atomic_int_get(&shortages);
}

bool fd_has_room(int count)
{
    g_auto(owned_fd) one = count > 0 ? open("/", O_PATH | O_CLOEXEC) : -1;

    return count <= 0 || (one >= 0 && fd_has_room(count - 1));
}

bool fd_read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    if (offset > INT64_MAX)
        return false;
    /* This read of a target's memory must follow earlier ones, and a system call is no barrier. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

bool fd_read_all(int fd, GByteArray *all)
{
    guint8 block[16384];

    for (ssize_t got; (got = read(fd, block, sizeof block)) != 0;) {
        if (got < 0 && errno != EINTR)
            return false;
        g_byte_array_append(all, block, (guint)MAX(got, 0));
    }
    return true;
}

bool fd_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, (const char *)data + done, size - done);
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? (size_t)put : 0;
    }
    return true;
}

int fd_reopen_regular(int path_fd)
{
    g_auto(owned_fd) owned = path_fd;
    struct stat status;
    char path[32];

    if (owned < 0 || fstat(owned, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    g_snprintf(path, sizeof path, "/proc/self/fd/%d", owned);
    /* O_NONBLOCK: do not wait for a lease that the file's owner holds. */
    return fd_checked(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

int fd_open_regular(const char *path)
{
    return fd_reopen_regular(open(path, O_PATH | O_CLOEXEC));
}

bool fd_has_changed(int fd, const struct stat *before)
{
    struct stat now;

    return fstat(fd, &now) != 0 || now.st_size != before->st_size ||
           memcmp(&now.st_mtim, &before->st_mtim, sizeof now.st_mtim) != 0;
}
