"""Train a digit classifier, and export it as WebAssembly beside the page that uses it.

Linking WebAssembly needs the "link" extra.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import graphc as tf

STEPS, BATCH = 3000, 128
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out/web")
rng = np.random.default_rng(0)
data = load_digits()

tf.set_random_seed(0)
images = tf.placeholder(tf.float32, [None, 64], name="images")
labels = tf.placeholder(tf.int32, [None])
hidden = tf.nn.relu(images @ tf.get_variable("first", [64, 128]) + tf.Variable(tf.zeros([128])))
logits = hidden @ tf.get_variable("second", [128, 10])
loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
update = tf.train.AdamOptimizer(0.003).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(STEPS):
        batch = rng.integers(len(data.target), size=BATCH)
        # Drawings are less tidy than the data: smear, fade and speckle it.
        x = data.images[batch] / 16
        x += rng.uniform(0, 0.6) * (np.roll(x, rng.choice([-1, 1]), 2) - x)
        x = x * rng.uniform(0.7, 1.3, (BATCH, 1, 1)) + rng.normal(0, 0.1, x.shape)
        sess.run(update, {images: x.clip(0, 1).reshape(BATCH, 64), labels: data.target[batch]})
    classify = tf.compile(tf.nn.softmax(logits, name="chances"), images)
    classify.export(folder, name="digits", target="wasm32", shapes={images: [1, 64]})

shutil.copy(Path(__file__).with_name("index.html"), folder)
print(f"Serve it with: python -m http.server --bind 127.0.0.1 --directory {folder}")
