// Works at the end of a chain of C++ functions of all kinds.
#include "work.h"

#include <map>
#include <string>
#include <vector>

namespace
{
struct Local {
    static inline __attribute__((always_inline)) void inlined()
    {
        work(200000);
    }
};
} // namespace

namespace shop
{
template <typename T> struct Cart {
    FRAME void operator<<(const std::string &)
    {
        Local::inlined();
    }
};

template <typename T> FRAME std::string total(const T &)
{
    Cart<int>() << "apple";
    return "";
}

FRAME std::string checkout(int, const std::vector<std::string> &)
{
    return total(std::map<std::string, std::vector<std::string>>());
}
} // namespace shop

int main()
{
    FOR_CPU_TIME (0.08)
        shop::checkout(1, {});
}
