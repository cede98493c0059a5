/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The sources that add sections to a sample. One that is not in use costs it nothing. */
#pragma once

#include "context/probe.h"
#include "context/published.h"
#include "context/slot.h"
#include "context/variable.h"
#include "probe_trap.h"
#include "runtimes/python.h"

/* The thread has user memory, and its registers are in the scratch. */
static __always_inline void append_sources(struct scratch *scratch, struct task_struct *task,
                                           bool is_waker)
{
    if (has_probes)
        leave_probe_trap(scratch);
    append_slots(scratch); /* first, since take_numbers() goes through all up to their end */
    if (reads_published && has_publishers)
        append_published(scratch);
    append_variables(scratch, task);
    if (has_probes)
        append_probed_ops(scratch);
    if (!is_waker) /* only its op is used, and it has no time by which to trust known code */
        append_python(scratch);
}
