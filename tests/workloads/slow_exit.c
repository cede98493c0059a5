/* Exits, inside an op, with so much memory that the kernel takes a while to free it. */
#include "work.h"

#include <opscope.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static FRAME void leave_it_all(void)
{
    OPSCOPE_NAMED("goodbye");
    _exit(0);
}

int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (mmap(NULL, 256 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) !=
        MAP_FAILED)
        leave_it_all();
    return 1;
}
