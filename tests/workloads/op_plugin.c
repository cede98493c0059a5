/* A shared library with an op of its own. Built with -DHOST, a program with none that loads it. */
#include "work.h"

#ifdef HOST
#include <dlfcn.h>

static FRAME void in_none(void)
{
    work_for(0.06);
}

int main(int argc, char **argv)
{
    in_none();
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        ((void (*)(void (*)(void)))dlsym(library, "plugin_run"))(NULL);
        dlclose(library);
        in_none();
    }
    return 0;
}
#else
#include <opscope.h>

static FRAME void in_plugin(void)
{
    work_for(0.06);
}

void plugin_run(void (*callback)(void));
void plugin_run(void (*callback)(void))
{
    OPSCOPE_NAMED("plugin");
    in_plugin();
    if (callback)
        callback();
}
#endif
