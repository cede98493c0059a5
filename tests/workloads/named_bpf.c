/* Is ready and waits for a line; then spends its time in a BPF program, and does the same again. */
#include "named_bpf.h"
#include "work.h"

#include <sys/socket.h>

int main(void)
{
    int ends[2];

    ready();
    getchar();
    int filter = load_slow_filter();
    if (filter < 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) != 0 ||
        setsockopt(ends[1], SOL_SOCKET, SO_ATTACH_BPF, &filter, sizeof filter) != 0)
        return 1;
    FOR_CPU_TIME (0.15)
        for (int i = 0; i < 100; i++)
            send(ends[0], "x", 1, MSG_DONTWAIT);
    ready();
    getchar();
    return 0;
}
