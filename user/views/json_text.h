/* Text from the command line, which unlike a profile's may hold any bytes, as JSON. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* NULL gives null. */
static inline json_t *typed_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

    return valid ? json_string(valid) : json_null();
}
