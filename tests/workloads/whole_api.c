/* Uses all of the header, as C and as C++. */
#include <opscope.h>

int main(int argc, char **argv)
{
    opscope_id op = opscope_register(argv[0]);
    opscope_id label = opscope_register_label("key", "value");
    opscope_context saved;
    double real = argc;
    opscope_token token = opscope_enter(op);

    opscope_switch(label);
    opscope_count(op, 2);
    opscope_save(&saved);
    opscope_restore(&saved);
    opscope_leave(token);
    {
        OPSCOPE(op);
        OPSCOPE_COUNTED(op);
        OPSCOPE_NAMED("one");
        OPSCOPE_NAMED("two");
        OPSCOPE_KEEP(argc);
        OPSCOPE_KEEP(argv);
        OPSCOPE_KEEP(real);
    }
    return argc + (int)real != 2;
}
