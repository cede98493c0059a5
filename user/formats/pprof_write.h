/* Encodes a profile as pprof. */
#pragma once

#include "profile/profile.h"

/*
 * Not compressed. Only the strings, functions and locations that samples use are written, so what
 * a filter has removed is not in the file.
 */
GBytes *pprof_encode(const profile *p);
