/* What `record` prints when it ends: the ops by share, and how far the recording can be trusted. */
#pragma once

#include "profile/profile.h"

/* A table of at most `width` columns. Appends nothing and is false if no sample has an op. */
bool summary_append_ops(GString *out, const profile *p, int width);

/* Samples taken and lost, the achieved rate and the share of whole stacks; then any warnings. */
void summary_append_quality(GString *out, const profile *p);
