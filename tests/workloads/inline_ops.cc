/*
 * Two files of one program, the second built with -DSECOND, that share inline code with named ops
 * but have different numbers of ops before it. Fails if an op is open under another's name.
 */
#include <opscope.h>

static bool is_open(const char *name)
{
    return static_cast<uint32_t>(opscope_slot_v1.open.word) >> 8 == opscope_register(name);
}

#ifdef SECOND
void earlier()
{
    OPSCOPE_NAMED("earlier");
}
#endif

template <typename T> __attribute__((always_inline)) inline T in_template()
{
    OPSCOPE_NAMED("c");
    T is_right = is_open("c");
    OPSCOPE_NAMED("d");
    return is_right && is_open("d");
}

__attribute__((always_inline)) inline bool in_header()
{
    OPSCOPE_NAMED("a");
    bool is_right = is_open("a");
    OPSCOPE_NAMED("b");
    return is_right && is_open("b") && in_template<bool>();
}

bool second();

#ifdef SECOND
bool second()
{
    return in_header();
}
#else
int main()
{
    return !(in_header() && second());
}
#endif
