// Variables as C++ has them: in namespaces and classes, with bases, references and std::string.
#include "work.h"

#include <string>

namespace engine
{
enum class Phase : unsigned char {
    parse,
    plan = 200
};

struct Padding {
    long unused = 0;
};

struct Named {
    std::string name = "a statement that is too long to be kept inline";
};

struct Query : Padding, Named {
    virtual ~Query() = default;
    Phase phase = Phase::plan;
    Phase &alias = phase;
    static thread_local Query *current;
};

thread_local Query *Query::current;
} // namespace engine

int main()
{
    engine::Query query;

    engine::Query::current = &query;
    work_for(0.1);
    engine::Query::current = nullptr;
}
