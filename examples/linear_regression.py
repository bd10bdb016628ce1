"""Fit a line by gradient descent, feeding batches of any size through [None, 1] placeholders."""

import numpy as np

import graphc as tf

rng = np.random.default_rng(0)
xs = rng.uniform(-1, 1, (1000, 1))
ys = 2.5 * xs - 0.7 + rng.normal(0, 0.05, xs.shape)

x = tf.placeholder(tf.float32, [None, 1], name="x")
y = tf.placeholder(tf.float32, [None, 1], name="y")
slope = tf.Variable(tf.zeros([1, 1]), name="slope")
intercept = tf.Variable(tf.zeros([1]), name="intercept")
loss = tf.reduce_mean(tf.square(tf.matmul(x, slope) + intercept - y))
train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(500):
        batch = rng.choice(len(xs), rng.integers(10, 100))
        sess.run(train, {x: xs[batch], y: ys[batch]})
    print(f"y = {slope.eval().item():.1f} x {intercept.eval().item():+.1f}")
    print(f"loss {loss.eval({x: xs, y: ys}):.4f}")
