/* Runs a kernel's threads as fibres, and does for them what a GPU would. See emulator.py.
 *
 * A warp runs as far as it can before the next one starts. Every access is checked for its bounds
 * and alignment, and one to shared memory also for a race: another thread's since the last barrier.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

enum { THREADS = 256, WARP = 32, SHARED = 99 << 10, STACK = 256 << 10, COPIES = 128, REGIONS = 1 << 16 };
enum State { READY, DONE, BARRIER, SHUFFLE, MATRICES, TURNED_MATRICES, MMA_F16, MMA_BF16, MMA_TF32 };
enum { SEVERAL = -1, IN_FLIGHT = -2 };
/* Added to the address of device memory, so that the host cannot touch it by mistake. */
#define DEVICE ((uintptr_t)1 << 62)

typedef struct { char *to; const char *from; int size, taken, group; } Copy;
typedef struct {
    jmp_buf resume;
    enum State state;
    uint32_t *given, *result;
    Copy copies[COPIES];
    int copy_count, groups;
} Thread;
typedef struct { uintptr_t start, end; int device; } Region;
typedef struct { uint32_t written, read; int16_t writer, reader; } Shadow;

_Alignas(64) char emulated_zeros[256], emulated_shared[SHARED];
static _Alignas(64) char stacks[THREADS][STACK], discarded[16];
static Shadow shadows[SHARED];
static Thread threads[THREADS];
static Region regions[REGIONS];
static jmp_buf scheduler, failure;
static char message[256];
static void (*kernel)(const int64_t *);
static const int64_t *arguments;
static int current, block, device, shared_bytes, region_count;
static uint32_t epoch;

static _Noreturn void fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    int length = snprintf(message, sizeof message, "thread %d of block %d: ", current, block);
    vsnprintf(message + length, sizeof message - length, format, values);
    va_end(values);
    _longjmp(failure, 1);
}

/* Memory */

static int regions_up_to(uintptr_t address) {
    int low = 0, high = region_count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (regions[middle].start <= address) low = middle + 1; else high = middle;
    }
    return low;
}

uintptr_t emulated_map(uintptr_t host, uintptr_t size, int owner) {
    if (region_count == REGIONS) return 0;
    int at = regions_up_to(host + DEVICE);
    memmove(regions + at + 1, regions + at, (region_count++ - at) * sizeof *regions);
    regions[at] = (Region){host + DEVICE, host + DEVICE + size, owner};
    return host + DEVICE;
}

void emulated_unmap(uintptr_t address) {
    int at = regions_up_to(address);
    memmove(regions + at - 1, regions + at, (region_count-- - at) * sizeof *regions);
}

/* Where some bytes of a device, or with -1 of any, really are. Null unless they are in one allocation. */
char *emulated_find(uintptr_t address, uintptr_t size, int owner) {
    int at = regions_up_to(address) - 1;
    if (at < 0 || address + size > regions[at].end) return NULL;
    return owner < 0 || owner == regions[at].device ? (char *)(address - DEVICE) : NULL;
}

static int is_within(const char *pointer, int64_t size, const char *start, int64_t length) {
    return pointer >= start && pointer + size <= start + length;
}

static void note_shared(const char *pointer, int size, int writes) {
    if (!is_within(pointer, size, emulated_shared, shared_bytes)) fail("outside shared memory");
    for (int at = pointer - emulated_shared; size--; at++) {
        Shadow *x = shadows + at;
        if (x->writer == IN_FLIGHT) fail("shared byte %d is still being copied to", at);
        if ((x->written == epoch && x->writer != current) ||
            (writes && x->read == epoch && x->reader != current))
            fail("a race on shared byte %d", at);
        if (writes) x->written = epoch, x->writer = current;
        else x->reader = x->read == epoch && x->reader != current ? SEVERAL : current, x->read = epoch;
    }
}

char *emulated_access(char *pointer, int size, int alignment, int writes, int is_on) {
    if (!is_on) return writes ? discarded : emulated_zeros;
    if ((uintptr_t)pointer % alignment) fail("%p is not aligned to %d bytes", pointer, alignment);
    if ((uintptr_t)pointer >= DEVICE) {
        char *found = emulated_find((uintptr_t)pointer, size, device);
        if (!found) fail("%d bytes at %p are not in an allocation of this device", size, pointer);
        return found;
    }
    if (is_within(pointer, size, stacks[current], STACK)) return pointer;
    if (writes || !is_within(pointer, size, emulated_zeros, 256)) note_shared(pointer, size, writes);
    return pointer;
}

/* A copy lands as late as it may: when its thread waits for it. */
void emulated_copy(char *to, char *from, int taken, int size) {
    Thread *self = threads + current;
    if (self->copy_count == COPIES || (taken && (uintptr_t)from < DEVICE) || taken > size)
        fail("a bad cp.async");
    if ((uintptr_t)to % size) fail("cp.async to a misaligned address");
    note_shared(to, size, 1);
    for (int at = 0; at < size; at++) shadows[to - emulated_shared + at].writer = IN_FLIGHT;
    from = emulated_access(from, size, size, 0, 1);
    self->copies[self->copy_count++] = (Copy){to, from, size, taken, self->groups};
}

void emulated_commit(void) { threads[current].groups++; }

void emulated_await(int open) {
    Thread *self = threads + current;
    int landed = 0;
    for (; landed < self->copy_count && self->copies[landed].group < self->groups - open; landed++) {
        Copy *x = self->copies + landed;
        memset(x->to, 0, x->size);
        memcpy(x->to, x->from, x->taken);
        for (int at = 0; at < x->size; at++)
            shadows[x->to - emulated_shared + at] = (Shadow){epoch, 0, current, 0};
    }
    memmove(self->copies, self->copies + landed, (self->copy_count -= landed) * sizeof(Copy));
}

/* What a warp does together, after the PTX manual's layouts of fragments */

static float element(enum State kind, uint32_t word, int half) {
    uint32_t bits = kind == MMA_TF32 ? word & ~0x1FFFu : word >> 16 * half << 16;
    float x;
    if (kind == MMA_F16) {
        _Float16 narrow;
        memcpy(&narrow, (char *)&word + 2 * half, 2);
        return narrow;
    }
    memcpy(&x, &bits, 4);
    return x;
}

/* Each thread gives four registers of A, two of B and four of C. */
static void multiply(Thread *warp, enum State kind) {
    int packed = kind == MMA_TF32 ? 1 : 2, depth = 8 * packed;
    float a[16][16], b[16][8];
    for (int lane = 0; lane < WARP; lane++)
        for (int i = 0; i < 4 * packed; i++) {
            int group = lane / 4, reg = i / packed, k = lane % 4 * packed + i % packed;
            uint32_t *given = warp[lane].given;
            a[group + reg % 2 * 8][k + reg / 2 * depth / 2] = element(kind, given[reg], i % packed);
            if (reg < 2) b[k + reg * depth / 2][group] = element(kind, given[4 + reg], i % packed);
        }
    for (int lane = 0; lane < WARP; lane++)
        for (int i = 0; i < 4; i++) {
            float sum;
            memcpy(&sum, warp[lane].given + 6 + i, 4);
            for (int k = 0; k < depth; k++) sum += a[lane / 4 + i / 2 * 8][k] * b[k][lane % 4 * 2 + i % 2];
            memcpy(warp[lane].result + i, &sum, 4);
        }
}

static void load_matrices(Thread *warp, int is_turned) {
    uint16_t *rows[WARP];
    for (int lane = 0; lane < WARP; lane++) {
        memcpy(rows + lane, warp[lane].given, sizeof *rows);
        current = warp - threads + lane;
        if ((uintptr_t)rows[lane] % 16) fail("ldmatrix from a misaligned row");
        note_shared((char *)rows[lane], 16, 0);
    }
    for (int lane = 0; lane < WARP; lane++)
        for (int i = 0; i < 8; i++) {
            int row = lane / 4, column = lane % 4 * 2 + i % 2;
            uint16_t x = is_turned ? rows[i / 2 * 8 + column][row] : rows[i / 2 * 8 + row][column];
            memcpy((char *)warp[lane].result + 2 * i, &x, 2);
        }
}

/* Scheduling */

void emulated_meet(enum State state, uint32_t *given, uint32_t *result) {
    Thread *self = threads + current;
    self->state = state, self->given = given, self->result = result;
    if (!_setjmp(self->resume)) _longjmp(scheduler, 1);
}

int emulated_thread(void) { return current; }
int emulated_block(void) { return block; }

static void fibre(void) {
    for (;;) {
        emulated_meet(DONE, NULL, NULL);
        kernel(arguments);
        if (threads[current].copy_count) fail("the thread ends with copies in flight");
    }
}

static void resume(int thread) {
    current = thread;
    if (!_setjmp(scheduler)) _longjmp(threads[thread].resume, 1);
}

static void create(int thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stacks[thread], .ss_size = STACK};
    makecontext(&context, fibre, 0);
    current = thread;
    threads[thread].copy_count = 0;
    if (!_setjmp(scheduler)) setcontext(&context);
}

static enum State run_warp(int first, int flip) {
    Thread *warp = threads + first;
    for (;;) {
        for (int lane = 0; lane < WARP; lane++) resume(first + (lane ^ flip % WARP));
        enum State state = warp->state;
        for (int lane = 0; lane < WARP; lane++)
            if (warp[lane].state != state) fail("the threads of a warp wait for different things");
        if (state <= BARRIER) return state;
        if (state >= MMA_F16) multiply(warp, state);
        else if (state != SHUFFLE) load_matrices(warp, state == TURNED_MATRICES);
        else for (int lane = 0; lane < WARP; lane++) *warp[lane].result = *warp[warp[lane].given[1] % WARP].given;
    }
}

static void run_block(int flip) {
    memset(emulated_shared, 0xFF, shared_bytes);
    for (int waiting = THREADS; waiting;) {
        epoch++, waiting = 0;
        for (int first = 0; first < THREADS; first += WARP)
            waiting += WARP * (run_warp(first ^ (flip & -WARP), flip) == BARRIER);
        if (waiting % THREADS) fail("only %d threads reach a barrier", waiting);
    }
}

/* Gives null, or what went wrong. */
const char *emulated_launch(void (*code)(const int64_t *), const int64_t *words, int blocks,
                            int shared, int owner, int backward) {
    static int has_fibres;
    kernel = code, arguments = words, shared_bytes = shared, device = owner;
    for (int thread = 0; !has_fibres && thread < THREADS; thread++) create(thread);
#if defined(__x86_64__)
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
#endif
    if (_setjmp(failure)) {
        has_fibres = 0;
        memset(shadows, 0, sizeof shadows);
    } else {
        for (int turn = 0; turn < blocks; turn++) {
            block = backward ? blocks - 1 - turn : turn;
            run_block(backward ? THREADS - 1 : 0);
        }
        has_fibres = 1;
    }
#if defined(__x86_64__)
    _mm_setcsr(mode);
#endif
    return has_fibres ? NULL : message;
}
