/* Trains and predicts from several threads at once, as C and as C++, with two models linked in.
 *
 * AddressSanitizer cannot see inside generated code, so every buffer also has an unreadable page
 * on one side: after it in half of the threads, and before it in the others.
 */
#define _DEFAULT_SOURCE
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "net.h"
#include "other.h"

enum { THREADS = 6, STEPS = 5, WIDTH = 37, CLASSES = 10 };
static const int64_t BATCHES[THREADS] = {1, 7, 300, 301, 1000, 1001};
static net_pool *pool;

static void *exactly(size_t bytes, int ends_at_guard) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (bytes + page - 1) / page * page;
    char *all = (char *)mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(mprotect(all + page, room, PROT_READ | PROT_WRITE) == 0);
    memset(all + page, 0xFF, room);
    return all + page + (ends_at_guard ? room - bytes : 0);
}

static void *read_file(const char *path, size_t bytes, int side) {
    void *data = exactly(bytes, side);
    FILE *file = fopen(path, "rb");
    assert(fread(data, 1, bytes, file) == bytes);
    fclose(file);
    return data;
}

static void *work(void *number) {
    int me = (int)(intptr_t)number, side = me % 2;
    int64_t n = BATCHES[me], shape[2];
    float *images = (float *)read_file("images", n * WIDTH * sizeof(float), side);
    int32_t *labels = (int32_t *)read_file("labels", n * sizeof(int32_t), side);
    size_t bytes = net_predict_out_chances_bytes(n, shape);
    float *chances = (float *)exactly(bytes, side), *loss = (float *)exactly(sizeof *loss, side);
    assert(shape[0] == n && shape[1] == CLASSES);

    net_context context;
    memset(&context, 0, sizeof context);
    context.pool = me == 2 ? NULL : pool;
    context.variables = exactly(net_variables_bytes(), side);
    assert(net_reset(&context) == NET_OK);
    context.workspace_bytes = net_train_step_workspace_bytes(context.pool, n);
    context.workspace = exactly(context.workspace_bytes, side);
    for (int step = 0; step < STEPS; step++)
        assert(net_train_step(&context, n, images, labels, loss) == NET_OK);
    context.workspace_bytes = net_predict_workspace_bytes(context.pool, n);
    context.workspace = exactly(context.workspace_bytes, side);
    assert(net_predict(&context, n, images, chances) == NET_OK);

    char path[32];
    snprintf(path, sizeof path, "chances%d", (int)n);
    FILE *file = fopen(path, "wb");
    fwrite(chances, 1, bytes, file);
    fclose(file);
    return NULL;
}

static void misuse(void) {
    float images[WIDTH] = {0}, chances[CLASSES], loss;
    int32_t label = CLASSES;
    net_context context;
    memset(&context, 0, sizeof context);
    assert(net_predict(NULL, 1, images, chances) == NET_BAD_ARGUMENT);
    assert(net_reset(&context) == NET_BAD_ARGUMENT);
    context.variables = malloc(net_variables_bytes());
    assert(net_reset(&context) == NET_OK);
    assert(net_predict(&context, 1, images, chances) == NET_BAD_ARGUMENT);
    context.workspace = malloc(context.workspace_bytes = net_train_step_workspace_bytes(NULL, 1));
    assert(net_predict(&context, 0, NULL, NULL) == NET_OK);
    assert(net_predict(&context, 1, NULL, chances) == NET_BAD_ARGUMENT);
    assert(net_predict(&context, -1, images, chances) == NET_BAD_ARGUMENT);
    assert(net_predict(&context, INT64_MAX, images, chances) == NET_BAD_ARGUMENT);
    assert(net_predict_workspace_bytes(NULL, (int64_t)1 << 45) == 0);
    int status = net_train_step(&context, 1, images, &label, &loss);
    assert(status >= NET_FIRST_CHECK);
    puts(net_message(status));
    context.workspace_bytes--;
    assert(net_train_step(&context, 1, images, &label, &loss) == NET_WORKSPACE_TOO_SMALL);
    assert(strcmp(net_message(-1), net_message(1 << 20)) == 0);
    assert(net_pool_bytes(0) == 0 && net_pool_create(context.workspace, -1) == NULL);
    free(context.workspace);
    free(context.variables);
}

static void call_other(void) {
    float x = 20, y;
    other_context context;
    memset(&context, 0, sizeof context);
    context.workspace = malloc(context.workspace_bytes = other_run_workspace_bytes(NULL));
    assert(other_run(&context, &x, &y) == OTHER_OK && y == 41);
    free(context.workspace);
}

int main(void) {
    pthread_t threads[THREADS];
    void *memory = malloc(net_pool_bytes(3));
    /* Once while its workers start, and once after they have gone to sleep. */
    for (int pause = 0; pause <= 50000; pause += 50000) {
        pool = net_pool_create(memory, 3);
        usleep(pause);
        net_pool_destroy(pool);
    }
    pool = net_pool_create(memory, 3);
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    net_pool_destroy(pool);
    free(memory);
    misuse();
    call_other();
    return 0;
}
