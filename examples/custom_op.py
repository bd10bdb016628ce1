"""Two ops that graphc does not have: one from the IR's primitives, and one written in C.

The second needs a C compiler, `cc`.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import graphc as tf
from graphc import ir

C_SOURCE = """
#include <stdint.h>

typedef struct { void *data; int64_t rank; const int64_t *shape; } tensor;

/* An exponential moving average along a vector: y[i] = decay * y[i - 1] + x[i]. */
int smooth(const tensor *inputs, tensor *outputs) {
    const float *x = inputs[0].data, decay = *(const float *)inputs[1].data;
    float *y = outputs[0].data, last = 0;
    if (inputs[0].rank != 1) return 1;
    for (int64_t i = 0; i < inputs[0].shape[0]; i++) y[i] = last = decay * last + x[i];
    return 0;
}
"""


@tf.custom_op
def rms_norm(x, gain, *, epsilon=1e-6):
    """Its shapes and its gradients follow from these two lines, which fuse with their neighbours."""
    mean_square = ir.reduce_sum(x * x, [-1], keepdims=True) / x.shape[-1]
    return x / ir.sqrt(mean_square + epsilon) * gain


def define_smooth(library):
    in_c = tf.c_function(library, "smooth")

    def smoothed(x, decay):
        return in_c(x, ir.constant(decay, ir.F32), results=x.type)

    def backward(grads, outputs, inputs, *, decay):
        # The same filter, run from the other end.
        return ir.reverse(smoothed(ir.reverse(grads[0], [0]), decay), [0])

    @tf.custom_op(signature="float32 -> float32", gradient=backward)
    def smooth(x, *, decay):
        return smoothed(x, decay)

    return smooth


def main():
    x = tf.placeholder(tf.float32, [None])
    feeds = {x: np.array([3, 4, 0, 0])}
    session = tf.Session()

    y = rms_norm(x, 2.0)
    print(
        "rms_norm, gradient of its first element:", *session.run([y, *tf.gradients(y[0], x)], feeds)
    )

    if shutil.which("cc") is None:
        print("No C compiler, so no op in C.")
        return
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "libsmooth.so")
        command = ["cc", "-O2", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
        subprocess.run(command, input=C_SOURCE, text=True, check=True)
        y = define_smooth(library)(x, decay=0.5)
    print("smooth, gradient of its sum:", *session.run([y, *tf.gradients(y, x)], feeds))


if __name__ == "__main__":
    main()
