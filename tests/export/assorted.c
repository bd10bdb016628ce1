/* Reads net_run's input from stdin, and writes its outputs to stdout. */
#include "net.h"

#ifdef __thumb__
/* Bare metal, but for the emulator's system calls. */
static long call(long number, long a, const void *b, size_t c) {
    register long r0 __asm__("r0") = a, r7 __asm__("r7") = number;
    register const void *r1 __asm__("r1") = b;
    register size_t r2 __asm__("r2") = c;
    __asm__ volatile("svc 0" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r7) : "memory");
    return r0;
}
#define read(file, data, bytes) call(3, file, data, bytes)
#define write(file, data, bytes) call(4, file, data, bytes)
int main(void);
void _start(void) { call(1, main(), 0, 0); }
#else
#include <unistd.h>
#endif

static void *take(size_t bytes) {
    static int64_t memory[1 << 18], *next = memory;
    next += bytes / 8 + 1;
    return next - (bytes / 8 + 1);
}

int main(void) {
    static const size_t lengths[] = {LENGTHS};
    enum { COUNT = sizeof lengths / sizeof *lengths };
    static void *arrays[COUNT];
    static net_context context;
    for (int i = 0; i < COUNT; i++) arrays[i] = take(lengths[i]);
    if (read(0, arrays[0], lengths[0]) != (long)lengths[0]) return 100;
#ifndef __thumb__
    context.pool = net_pool_create(take(net_pool_bytes(3)), 3);
#endif
    context.workspace = take(context.workspace_bytes = net_run_workspace_bytes(context.pool, SIZES));
    context.variables = take(net_variables_bytes());
    int status = net_reset(&context);
    if (status == NET_OK) status = net_run(&context, SIZES, ARRAYS);
    for (int i = 1; i < COUNT; i++)
        if (write(1, arrays[i], lengths[i]) != (long)lengths[i]) return 101;
#ifndef __thumb__
    net_pool_destroy(context.pool);
#endif
    return status;
}
