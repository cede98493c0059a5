/* What the fuzz targets share. */
#pragma once

#include "base/fd.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A descriptor of a file that holds the input. */
static inline __attribute__((unused)) int fuzz_file(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);

    if (fd < 0 || !fd_write_all(fd, data, size))
        g_error("cannot make a file of the input");
    return fd;
}
