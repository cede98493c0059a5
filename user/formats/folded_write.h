/* Encodes a profile as folded stacks. */
#pragma once

#include "profile/profile.h"

/*
 * One line for each distinct stack of names, inlined functions included, sorted. Stacks whose
 * weight is 0 are left out. Labels are lost, but for those that have been made frames.
 */
GBytes *folded_encode(const profile *p, int sample_type);

/* At most how many bytes that takes, not counting escapes. It can be far more than the profile. */
size_t folded_size(const profile *p);
