/* Variables of a library, for variables.c. */
#include "variables.h"

const char *volatile library_current;
struct library_state library_state;
const char *volatile library_own;
__thread long library_padding[5] = {1};
__thread const char *volatile library_thread_current;
static const char *volatile twin;

void library_publish(const char *text)
{
    library_own = library_thread_current = text;
    twin = text ? "library" : text;
}
