"""Train a classifier on scikit-learn's handwritten digits, write out what the compiler made, and
export it as a library, which digits.c calls."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import graphc as tf

BATCH, EPOCHS, HELD_OUT = 128, 60, 389
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out/digits")

rng = np.random.default_rng(0)
pixels, digits = load_digits(return_X_y=True)
pixels, digits = (pixels / 16).astype(np.float32), digits.astype(np.int32)
test, training = np.split(rng.permutation(len(digits)), [HELD_OUT])

tf.set_random_seed(0)
images = tf.placeholder(tf.float32, [None, 64], name="images")
labels = tf.placeholder(tf.int32, [None], name="labels")


def dense(x, width, name):
    with tf.variable_scope(name):
        weights = tf.get_variable("weights", [x.shape[1], width])
        bias = tf.get_variable("bias", [width], initializer=tf.zeros_initializer())
        return tf.matmul(x, weights) + bias


hidden = tf.nn.relu(dense(images, 256, "first"))
hidden = tf.nn.relu(dense(hidden, 256, "second"))
logits = dense(hidden, 10, "output")
losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
loss = tf.reduce_mean(losses, name="loss")
update = tf.train.AdamOptimizer(0.002).minimize(loss)
predictions = tf.argmax(logits, 1, name="digits")

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    train = tf.compile([loss, update], [images, labels])
    seconds = []
    for _ in range(EPOCHS):
        for batch in rng.permutation(training).reshape(-1, BATCH):
            x, y = pixels[batch], digits[batch]
            start = time.perf_counter()
            train(x, y)
            seconds.append(time.perf_counter() - start)
    accuracy = np.mean(predictions.eval({images: pixels[test]}) == digits[test])

    folder.mkdir(parents=True, exist_ok=True)
    for number, stage in enumerate(["graph", "ssa", "optimized", "loops", "llvm", "asm"], 1):
        (folder / f"{number}-{stage}.txt").write_text(train.ir(stage))

    library = folder / "library"
    tf.export_library(
        {"predict": tf.compile(predictions, images), "train_step": train},
        library,
        name="digits",
        shapes={images: ["batch", 64], labels: ["batch"]},
    )

print(f"accuracy      {accuracy:.1%} on {HELD_OUT} held-out images")
print(f"compile time  {seconds[0] * 1e3:.0f} ms")
print(
    f"time a step   {np.median(seconds) * 1e6:.0f} microseconds (median of {len(seconds)}, batch {BATCH})"
)
print(f"IR            {folder}/")
print(f"library       {library}/", flush=True)

if shutil.which("cc"):
    program, samples = folder / "digits", folder / "samples.bin"
    rows = np.concatenate([test, training])
    np.column_stack([pixels[rows] * 16, digits[rows]]).astype(np.uint8).tofile(samples)
    source = Path(__file__).with_suffix(".c")
    subprocess.run(
        ["cc", "-I", library, source, library / "libdigits.a", "-o", program], check=True
    )
    subprocess.run([program.resolve(), samples], check=True)
else:
    print("from C        not run: there is no C compiler (cc) on the path")
