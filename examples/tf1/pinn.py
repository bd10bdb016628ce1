"""A physics-informed network for Burgers' equation, u_t + u u_x = nu u_xx: Adam, then L-BFGS."""

import numpy as np
import tensorflow as tf

tf.flags.DEFINE_integer("points", 10000, "Collocation points.")
tf.flags.DEFINE_integer("depth", 8, "Hidden layers, of 20 units each.")
tf.flags.DEFINE_integer("adam_steps", 50, "Steps of Adam.")
tf.flags.DEFINE_integer("steps", 300, "Evaluations that L-BFGS may make.")
tf.flags.DEFINE_integer("log_every", 10, "Steps between reports.")
FLAGS = tf.flags.FLAGS

np.random.seed(1234)


class PhysicsInformedNN:
    def __init__(self, X_u, u, X_f, layers, nu):
        self.lb, self.ub = X_f.min(0), X_f.max(0)
        self.weights = [self.xavier_init(m, n) for m, n in zip(layers, layers[1:])]
        self.biases = [tf.Variable(tf.zeros([1, n]), dtype=tf.float32) for n in layers[1:]]
        self.sess = tf.Session(config=tf.ConfigProto(allow_soft_placement=True))

        self.x_u, self.t_u, self.u, self.x_f, self.t_f = inputs = [
            tf.placeholder(tf.float32, shape=[None, 1]) for _ in range(5)
        ]
        self.feed = dict(zip(inputs, [X_u[:, :1], X_u[:, 1:], u, X_f[:, :1], X_f[:, 1:]]))
        self.u_pred = self.net_u(self.x_u, self.t_u)
        self.f_pred = self.net_f(self.x_f, self.t_f, nu)
        self.loss = tf.reduce_mean(tf.square(self.u - self.u_pred))
        self.loss += tf.reduce_mean(tf.square(self.f_pred))

        options = {"maxfun": FLAGS.steps, "maxcor": 50, "maxls": 50, "ftol": np.finfo(float).eps}
        self.lbfgs = tf.contrib.opt.ScipyOptimizerInterface(
            self.loss, method="L-BFGS-B", options=options
        )
        self.adam = tf.train.AdamOptimizer().minimize(self.loss)
        self.step = 0
        self.sess.run(tf.global_variables_initializer())

    def xavier_init(self, m, n):
        values = tf.random_normal([m, n], stddev=np.sqrt(2 / (m + n)), seed=np.random.randint(99))
        return tf.Variable(values, dtype=tf.float32)

    def net_u(self, x, t):
        H = 2.0 * (tf.concat([x, t], 1) - self.lb) / (self.ub - self.lb) - 1.0
        for W, b in zip(self.weights[:-1], self.biases):
            H = tf.tanh(tf.add(tf.matmul(H, W), b))
        return tf.add(tf.matmul(H, self.weights[-1]), self.biases[-1])

    def net_f(self, x, t, nu):
        u = self.net_u(x, t)
        u_t = tf.gradients(u, t)[0]
        u_x = tf.gradients(u, x)[0]
        u_xx = tf.gradients(u_x, x)[0]
        return u_t + u * u_x - nu * u_xx

    def callback(self, loss):
        if self.step % FLAGS.log_every == 0:
            print("Iter %d, Loss: %.5e" % (self.step, loss))
        self.step += 1

    def train(self):
        for _ in range(FLAGS.adam_steps):
            self.callback(self.sess.run([self.loss, self.adam], self.feed)[0])
        self.lbfgs.minimize(
            self.sess, feed_dict=self.feed, fetches=[self.loss], loss_callback=self.callback
        )

    def predict(self, X):
        u = self.sess.run(self.u_pred, {self.x_u: X[:, :1], self.t_u: X[:, 1:]})
        f = self.sess.run(self.f_pred, {self.x_f: X[:, :1], self.t_f: X[:, 1:]})
        return u, f


def main(_):
    start = np.stack([np.random.uniform(-1, 1, 50), np.zeros(50)], 1)
    walls = np.stack([np.random.choice([-1.0, 1.0], 50), np.random.rand(50)], 1)
    X_u = np.vstack([start, walls])
    X_f = np.vstack([np.random.uniform([-1, 0], [1, 1], (FLAGS.points, 2)), X_u])
    layers = [2] + [20] * FLAGS.depth + [1]
    model = PhysicsInformedNN(X_u, -np.sin(np.pi * X_u[:, :1]), X_f, layers, nu=0.01 / np.pi)
    model.train()
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, 256), np.linspace(0, 1, 100)), -1)
    u, f = model.predict(grid.reshape(-1, 2))
    print("u lies in [%.2f, %.2f]; mean residual %.3f" % (u.min(), u.max(), np.abs(f).mean()))


if __name__ == "__main__":
    tf.app.run()
