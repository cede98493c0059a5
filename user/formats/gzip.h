/* gzip, in memory. */
#pragma once

#include <glib.h>

GBytes *gzip_compress(GBytes *plain);
