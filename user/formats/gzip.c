#include "formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16)

GBytes *gzip_compress(GBytes *plain)
{
    gsize size;
    z_stream stream = {.next_in = g_bytes_get_data(plain, &size)};

    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    GByteArray *packed = g_byte_array_new();
    g_byte_array_set_size(packed, (guint)deflateBound(&stream, size));
    stream.avail_in = (uInt)size;
    stream.next_out = packed->data;
    stream.avail_out = packed->len;
    deflate(&stream, Z_FINISH);
    g_byte_array_set_size(packed, (guint)stream.total_out);
    deflateEnd(&stream);
    return g_byte_array_free_to_bytes(packed);
}
