/* A library for target_actor.c. Build it with -DNAME=function. */
#include "work.h"

void plugin(long steps);

#ifndef NAME
#define NAME inside
#endif
#define QUOTED(name) #name
#define TEXT(name) QUOTED(name)

/* A build id does not depend on the names of local functions. */
const char plugin_name[16] = TEXT(NAME);

static FRAME void NAME(long steps)
{
    work(steps);
}

FRAME void plugin(long steps)
{
    NAME(steps);
}
