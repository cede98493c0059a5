/* A library for target_actor.c. Build it with -DNAME=function. */
#include "work.h"

void plugin(long steps);

#ifndef NAME
#define NAME inside
#endif

static FRAME void NAME(long steps)
{
    work(steps);
}

FRAME void plugin(long steps)
{
    NAME(steps);
}
