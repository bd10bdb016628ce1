"""A duelling double DQN that learns to catch a falling ball."""

import argparse
from collections import deque

import numpy as np
import tensorflow as tf
import tensorflow.contrib.layers as layers

GAMMA, BATCH, SIZE = 0.9, 32, 10
rng = np.random.RandomState(0)


class Catch:
    def reset(self):
        self.row, self.column, self.paddle = 0, rng.randint(SIZE), SIZE // 2
        return self.observe()

    def observe(self):
        screen = np.zeros((SIZE, SIZE))
        screen[self.row, self.column] = screen[-1, self.paddle] = 1
        return screen.ravel()

    def step(self, action):
        self.paddle = min(max(self.paddle + action - 1, 0), SIZE - 1)
        self.row += 1
        done = self.row == SIZE - 1
        return self.observe(), done * (1.0 if abs(self.paddle - self.column) < 2 else -1.0), done


def q_network(states, scope, reuse=False):
    def fc(x, units, activation_fn=tf.nn.relu):
        initializer = layers.xavier_initializer(seed=units)
        return layers.fully_connected(x, units, activation_fn, weights_initializer=initializer)

    with tf.variable_scope(scope, reuse=reuse):
        hidden = fc(fc(states, 128), 64)
        value, advantage = fc(hidden, 1, None), fc(hidden, 3, None)
        return value + (advantage - tf.reduce_mean(advantage, reduction_indices=1, keep_dims=True))


class Agent:
    def __init__(self):
        self.s = tf.placeholder("float", [None, SIZE * SIZE], name="s")
        self.s_ = tf.placeholder("float", [None, SIZE * SIZE], name="s_")
        self.a = tf.placeholder(tf.int32, [None], name="a")
        self.r = tf.placeholder(tf.float32, [None], name="r")
        self.done = tf.placeholder(tf.bool, [None], name="done")

        self.q = q_network(self.s, "online")
        best = tf.argmax(q_network(self.s_, "online", reuse=True), dimension=1)
        future = tf.reduce_sum(q_network(self.s_, "target") * tf.one_hot(best, 3), 1)
        target = tf.stop_gradient(
            self.r + GAMMA * tf.where(self.done, tf.zeros_like(future), future)
        )
        taken = tf.gather_nd(self.q, tf.stack([tf.range(tf.shape(self.a)[0]), self.a], axis=1))
        self.loss = tf.losses.huber_loss(target, taken)

        online = tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, scope="online")
        frozen = tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, scope="target")
        optimizer = tf.train.RMSPropOptimizer(1e-3, decay=0.95, momentum=0.5, epsilon=0.01)
        grads = [
            (tf.clip_by_norm(g, 10), v) for g, v in optimizer.compute_gradients(self.loss, online)
        ]
        self.train_op = optimizer.apply_gradients(grads)
        self.copy_ops = [t.assign(o) for t, o in zip(frozen, online)]
        self.memory = deque(maxlen=5000)
        self.sess = tf.InteractiveSession()
        self.sess.run(tf.global_variables_initializer())

    def act(self, state, epsilon):
        if rng.rand() < epsilon:
            return rng.randint(3)
        return np.argmax(self.q.eval(feed_dict={self.s: [state]})[0])

    def learn(self):
        batch = [self.memory[i] for i in rng.randint(len(self.memory), size=BATCH)]
        feed = dict(zip([self.s, self.a, self.r, self.s_, self.done], map(list, zip(*batch))))
        return self.sess.run([self.loss, self.train_op], feed)[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--log_every", type=int, default=250)
    args = parser.parse_args()
    env, agent = Catch(), Agent()
    state, losses, score = env.reset(), [], 0
    for t in range(1, args.steps + 1):
        action = agent.act(state, max(0.1, 1 - 2 * t / args.steps))
        following, reward, done = env.step(action)
        agent.memory.append((state, action, reward, following, done))
        state, score = env.reset() if done else following, score + reward
        losses.append(agent.learn())
        if t % 100 == 0:
            agent.sess.run(agent.copy_ops)
        if t % args.log_every == 0:
            print("step", t, "| loss", np.mean(losses), "| score", int(score))
            losses, score = [], 0
