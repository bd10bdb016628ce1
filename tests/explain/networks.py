"""Two training steps to look at.

`python -m tests.explain.networks DIR` takes their screenshots, and renews docs/explorer.png.
"""

import shutil
import sys
from pathlib import Path

import numpy as np

import graphc as tf


def convolution(x, channels, name):
    with tf.variable_scope(name):
        w = tf.get_variable("w", [3, 3, x.shape[-1], channels])
        b = tf.get_variable("b", [channels], initializer=tf.zeros_initializer())
        x = tf.nn.relu(tf.nn.conv2d(x, w, [1, 1, 1, 1], "SAME") + b)
        return tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "VALID")


def dense(x, units, name):
    with tf.variable_scope(name):
        w = tf.get_variable("w", [x.shape[-1], units])
        b = tf.get_variable("b", [units], initializer=tf.zeros_initializer())
        return tf.matmul(x, w) + b


def training(x, logits):
    labels = tf.placeholder(tf.int32, [None], name="labels")
    with tf.name_scope("loss"):
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
        loss = tf.reduce_mean(losses)
    train = tf.train.MomentumOptimizer(0.01, 0.9).minimize(loss, name="train")
    random = np.random.default_rng(0)
    samples = random.random((64, *x.shape.as_list()[1:]), np.float32), random.integers(0, 10, 64)
    return tf.compile([loss, train], [x, labels]), samples


def cnn():
    images = tf.placeholder(tf.float32, [None, 28, 28, 1], name="images")
    x = convolution(convolution(images, 8, "conv1"), 16, "conv2")
    x = tf.nn.relu(dense(tf.reshape(x, [-1, 7 * 7 * 16]), 128, "hidden"))
    return training(images, dense(x, 10, "logits"))


def lstm():
    rows = tf.placeholder(tf.float32, [None, 28, 28], name="rows")

    def step(state, row):
        gates = dense(tf.concat([row, state[0]], 1), 4 * 128, "cell")
        i, f, o, g = tf.split(gates, 4, 1)
        c = tf.sigmoid(f + 1) * state[1] + tf.sigmoid(i) * tf.tanh(g)
        return tf.sigmoid(o) * tf.tanh(c), c

    zeros = tf.zeros([tf.shape(rows)[0], 128])
    h, _ = tf.foldl(step, tf.transpose(rows, [1, 0, 2]), (zeros, zeros), name="lstm")
    return training(rows, dense(h, 10, "logits"))


def take_screenshots(folder):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1500, "height": 860}, device_scale_factor=1.5)
        page.on("pageerror", lambda error: print(error.stack))
        for network in (cnn, lstm):
            with tf.Graph().as_default():
                function, samples = network()
            path = folder / f"{network.__name__}.html"
            function.explain(*samples).save(path)
            page.goto(path.as_uri())
            for tab in page.locator("#tabs button").all():
                tab.click()
                page.screenshot(path=folder / f"{path.stem}-{tab.inner_text().lower()}.png")
        page.reload()
        page.locator(".card.kind-dot", has_text="cell/MatMul").last.click()
        page.screenshot(path=Path(__file__).parents[2] / "docs" / "explorer.png")


if __name__ == "__main__":
    take_screenshots(Path(sys.argv[1]).resolve())
