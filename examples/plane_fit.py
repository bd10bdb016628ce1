"""Fit a plane to points. The data are NumPy arrays, used in the graph as they are."""

import numpy as np

import graphc as tf

x_data = np.random.default_rng(0).random((2, 100), np.float32)
y_data = np.array([[0.4, -0.2]]) @ x_data + 0.6

W = tf.Variable(tf.random_uniform([1, 2], -1.0, 1.0))
b = tf.Variable(tf.zeros([1]))
loss = tf.reduce_mean(tf.square(tf.matmul(W, x_data) + b - y_data))
train = tf.train.GradientDescentOptimizer(0.5).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.initialize_all_variables())
    for step in range(301):
        sess.run(train)
        if step % 100 == 0:
            weights, bias = sess.run([W, b])
            print(f"step {step}: W = {weights[0].round(3)}, b = {bias.round(3)}")
