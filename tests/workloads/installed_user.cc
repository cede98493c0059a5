// A C++ program of a user's: a tenth of a second in the op "scan".
#include "work.h"

#include <opscope.h>

int main()
{
    OPSCOPE_NAMED("scan");
    work_for(0.1);
}
