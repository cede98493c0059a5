/* A shared library with an op of its own. Built with -DHOST, a program with none that loads it. */
#include "work.h"

#ifdef HOST
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

static FRAME void in_none(void)
{
    work_for(0.06);
}

/* Stops where the dynamic linker has mapped the code, at the second page, but not yet the data. */
static void load_halfway(const char *path)
{
    int fd = open(path, O_RDONLY);
    char *space = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE, fd, 0);

    if (mmap(space + 4096, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 4096) ==
        MAP_FAILED)
        exit(1);
    in_none();
    work_for(0.3); /* only while it lives can the loader see that no constructor has run */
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
    load_halfway(argv[1]);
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
