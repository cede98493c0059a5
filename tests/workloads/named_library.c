/* named_library PATH: works in a library's `plugin`, unloads it, is ready, and waits for a line. */
#include "work.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW);
    void (*plugin)(long) = (void (*)(long))dlsym(library, "plugin");

    FOR_CPU_TIME (0.1)
        plugin(200000);
    dlclose(library);
    ready();
    getchar();
    return 0;
}
