/* Classifies digits with the library that digits.py exports. Then the "camera" slips by a pixel,
 * and the program goes on training until it can read again. digits.py builds and runs it:
 *
 *     cc -I library digits.c library/libdigits.a -o digits && ./digits samples.bin
 *
 * A sample is 64 bytes of pixels from 0 to 16, then its digit. The first ones are held out.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "digits.h"

enum { SAMPLES = 1797, HELD_OUT = 389, PIXELS = 64, BATCH = 128, EPOCHS = 20 };

static float images[SAMPLES][PIXELS];
static int32_t labels[SAMPLES];

static void check(int status) {
    if (status != DIGITS_OK) {
        fprintf(stderr, "%s\n", digits_message(status));
        exit(1);
    }
}

static int read_samples(const char *path) {
    unsigned char sample[PIXELS + 1];
    int count = 0;
    FILE *file = fopen(path, "rb");
    if (file == NULL) return 0;
    for (; count < SAMPLES && fread(sample, sizeof sample, 1, file) == 1; count++) {
        for (int i = 0; i < PIXELS; i++) images[count][i] = sample[i] / 16.0f;
        labels[count] = sample[PIXELS];
    }
    fclose(file);
    return count;
}

static void move_right(float *image) {
    for (float *row = image; row < image + PIXELS; row += 8) {
        memmove(row + 1, row, 7 * sizeof *row);
        row[0] = 0;
    }
}

static double accuracy(const digits_context *context) {
    int64_t answers[HELD_OUT];
    int right = 0;
    check(digits_predict(context, HELD_OUT, images[0], answers));
    for (int i = 0; i < HELD_OUT; i++) right += answers[i] == labels[i];
    return 100.0 * right / HELD_OUT;
}

int main(int argc, char **argv) {
    if (argc != 2 || read_samples(argv[1]) != SAMPLES) {
        fputs("usage: digits SAMPLES, with the samples.bin that digits.py writes\n", stderr);
        return 1;
    }

    /* One workspace serves both entry points. With no pool, calls stay on this thread. */
    size_t to_predict = digits_predict_workspace_bytes(NULL, HELD_OUT);
    size_t to_train = digits_train_step_workspace_bytes(NULL, BATCH);
    digits_context context = {0};
    context.workspace_bytes = to_predict > to_train ? to_predict : to_train;
    context.workspace = malloc(context.workspace_bytes);
    context.variables = malloc(digits_variables_bytes());
    check(digits_reset(&context));
    printf("from C        %.1f%% on the same images\n", accuracy(&context));

    for (int i = 0; i < SAMPLES; i++) move_right(images[i]);
    printf("              %.1f%% once they have moved by a pixel\n", accuracy(&context));

    float loss = 0;
    for (int epoch = 0; epoch < EPOCHS; epoch++)
        for (int at = HELD_OUT; at + BATCH <= SAMPLES; at += BATCH)
            check(digits_train_step(&context, BATCH, images[at], labels + at, &loss));
    printf("              %.1f%% after more training, in C (loss %.3f)\n", accuracy(&context), loss);

    free(context.variables);
    free(context.workspace);
    return 0;
}
