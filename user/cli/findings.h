/* What `opscope doctor` has found, one line each, and the parts of it that look at a process. */
#pragma once

#include "symbols/symbolizer.h"

enum verdict {
    VERDICT_OK,
    VERDICT_UNSEEN,  /* we were not allowed to look */
    VERDICT_WARNING, /* recording works, with a gap */
    VERDICT_FAILURE, /* recording does not work */
    VERDICT_COUNT,
};

struct findings {
    unsigned count[VERDICT_COUNT];
};

/* Prints it at once. The text is made printable. */
void findings_add(struct findings *found, enum verdict verdict, const char *topic,
                  const char *format, ...) G_GNUC_PRINTF(4, 5);

void findings_examine_process(struct findings *found, uint32_t pid,
                              const struct symbolizer_options *options);
