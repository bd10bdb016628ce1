"""A small GPT that learns to continue number patterns, then samples in a `while_loop`."""

import argparse

import numpy as np
import tensorflow as tf
from tensorflow.contrib.training import HParams


def shape_list(x):
    dynamic = tf.shape(x)
    return [dynamic[i] if s is None else s for i, s in enumerate(x.shape.as_list())]


def weights(name, shape):
    seed = len(tf.trainable_variables())
    return tf.get_variable(name, shape, initializer=tf.random_normal_initializer(0, 0.02, seed))


def gelu(x):
    return 0.5 * x * (1 + tf.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * tf.pow(x, 3))))


def layer_norm(x, scope):
    with tf.variable_scope(scope):
        width = x.shape[-1].value
        gain = tf.get_variable("gain", [width], initializer=tf.constant_initializer(1))
        bias = tf.get_variable("bias", [width], initializer=tf.constant_initializer(0))
        centred = x - tf.reduce_mean(x, axis=-1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), axis=-1, keepdims=True)
        return centred * tf.rsqrt(variance + 1e-5) * gain + bias


def linear(x, scope, units):
    with tf.variable_scope(scope):
        *leading, width = shape_list(x)
        w = tf.reshape(weights("w", [1, width, units]), [-1, units])
        b = tf.get_variable("b", [units], initializer=tf.constant_initializer(0))
        return tf.reshape(tf.matmul(tf.reshape(x, [-1, width]), w) + b, leading + [units])


def attend(x, past, hp):
    """`past` has the keys and values so far: [batch, 2, heads, positions, features]."""
    batch, length, width = shape_list(x)
    q, k, v = (
        tf.transpose(tf.reshape(y, [batch, length, hp.heads, width // hp.heads]), [0, 2, 1, 3])
        for y in tf.split(linear(x, "qkv", 3 * width), 3, axis=2)
    )
    present = tf.stack([k, v], axis=1)
    if past is not None:
        old_k, old_v = tf.unstack(past, axis=1)
        k, v = tf.concat([old_k, k], axis=-2), tf.concat([old_v, v], axis=-2)
    scores = tf.matmul(q, k, transpose_b=True) * tf.rsqrt(tf.cast(v.shape[-1].value, tf.float32))
    seen = shape_list(scores)[-1]
    visible = tf.cast(tf.range(length)[:, None] >= tf.range(seen) - seen + length, tf.float32)
    visible = tf.reshape(visible, [1, 1, length, seen])
    mixed = tf.matmul(tf.nn.softmax(scores * visible - 1e10 * (1 - visible)), v)
    mixed = tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [batch, length, width])
    return linear(mixed, "out", width), present


def model(hp, tokens, past=None):
    with tf.variable_scope("model", reuse=tf.AUTO_REUSE):
        batch, length = shape_list(tokens)
        words = weights("words", [hp.vocab, hp.width])
        places = weights("places", [hp.context, hp.width])
        start = 0 if past is None else tf.shape(past)[-2]
        positions = tf.tile(tf.expand_dims(start + tf.range(length), 0), [batch, 1])
        h = tf.gather(words, tokens) + tf.gather(places, positions)
        presents = []
        for i, kept in enumerate([None] * hp.layers if past is None else tf.unstack(past, axis=1)):
            with tf.variable_scope("block%d" % i):
                mixed, present = attend(layer_norm(h, "norm1"), kept, hp)
                h += mixed
                h += linear(
                    gelu(linear(layer_norm(h, "norm2"), "up", 4 * hp.width)), "down", hp.width
                )
            presents.append(present)
        flat = tf.reshape(layer_norm(h, "norm"), [batch * length, hp.width])
        logits = tf.reshape(tf.matmul(flat, words, transpose_b=True), [batch, length, hp.vocab])
        return logits, tf.stack(presents, axis=1)


def top_k_logits(logits, k):
    def keep_best():
        lowest = tf.nn.top_k(logits, k=k).values[:, -1, tf.newaxis]
        return tf.where(logits < lowest, tf.ones_like(logits) * -1e10, logits)

    return tf.cond(tf.equal(k, 0), lambda: logits, keep_best)


def sample_sequence(hp, prompt, length, temperature=0.8, top_k=10):
    batch = prompt.shape[0].value
    past_shape = [batch, hp.layers, 2, hp.heads, None, hp.width // hp.heads]

    def body(past, previous, output, surprise):
        logits, present = model(hp, previous, past)
        present.set_shape(past_shape)
        logits = top_k_logits(logits[:, -1, :] / tf.to_float(temperature), top_k)
        chosen = tf.multinomial(logits, num_samples=1, seed=7, output_dtype=tf.int32)
        surprise += tf.losses.sparse_softmax_cross_entropy(chosen, logits, loss_collection=None)
        past = present if past is None else tf.concat([past, present], axis=-2)
        return [past, chosen, tf.concat([output, chosen], axis=1), surprise]

    shapes = [past_shape, [batch, None], [batch, None], []]
    _, _, tokens, surprise = tf.while_loop(
        lambda *_: True,
        body,
        body(None, prompt, prompt, 0.0),
        shape_invariants=[tf.TensorShape(x) for x in shapes],
        maximum_iterations=length - 1,
        back_prop=False,
    )
    return tokens, surprise / length


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--hparams", default="", help="such as layers=2,width=64")
    parser.add_argument("--train_steps", type=int, default=30)
    parser.add_argument("--steps", type=int, default=20, help="samples to draw")
    args = parser.parse_args()
    hp = HParams(vocab=2000, context=64, width=192, heads=6, layers=4).parse(args.hparams)
    rng = np.random.RandomState(0)

    def counting(batch, length):
        first, stride = rng.randint(40, size=(batch, 1)), rng.randint(1, 3, (batch, 1))
        return (first + stride * np.arange(length)) % 40

    with tf.Session(graph=tf.Graph()) as sess:
        text = tf.placeholder(tf.int32, [4, None])
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
            labels=text[:, 1:], logits=model(hp, text)[0][:, :-1]
        )
        loss = tf.reduce_mean(losses)
        train_op = tf.train.AdamOptimizer(1e-3).minimize(loss)
        prompt = tf.placeholder(tf.int32, [1, None])
        sampled = sample_sequence(hp, prompt, hp.context - 8)
        sess.run(tf.global_variables_initializer())

        for i in range(args.train_steps):
            value, _ = sess.run((loss, train_op), {text: counting(4, hp.context)})
            if i % 5 == 0:
                print("[update {}] loss={:.4f}".format(i, value))
        for i in range(args.steps):
            tokens, surprise = sess.run(sampled, {prompt: counting(1, rng.randint(3, 9))})
            print("step {}: loss={:.4f} for {}".format(i, surprise, tokens[0, :16].tolist()))


if __name__ == "__main__":
    main()
