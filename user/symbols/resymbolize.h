/* Names the frames of a finished profile from debug files that are found by build id. */
#pragma once

#include "profile/profile.h"

/*
 * A copy of a profile in which the frames of each mapping that has a debug file, or an unstripped
 * binary, in one of `folders` (ending in NULL) have names, lines and inlined functions. Files may
 * lie in a .build-id tree, in a debuginfod cache, or anywhere below a folder under any name.
 * Samples, labels and the number of locations in each stack stay as they are. If no file fits, the
 * copy has a warning that says so. Fails only for a folder that cannot be read.
 */
profile *resymbolize(const profile *from, const char *const *folders, GError **error);
