"""What TensorFlow 1.15 cannot answer on a CPU, or refuses."""

import numpy as np
import pytest

import graphc as tf
from tests.recorded import initialize, sample

rnn, layers, s2s = tf.nn.rnn_cell, tf.keras.layers, tf.contrib.seq2seq


def run(fetches, feeds=None):
    with tf.Session() as session:
        initialize(tf, session)
        return session.run(fetches, feeds)


@pytest.mark.parametrize(
    ("fast", "plain", "bias"),
    [
        (layers.CuDNNLSTM, layers.LSTM, lambda x: x.reshape(2, -1).sum(0)),
        (
            layers.CuDNNGRU,
            lambda *a, **k: layers.GRU(*a, reset_after=True, **k),
            lambda x: x.reshape(2, -1),
        ),
    ],
)
def test_cudnn_layers_are_plain_ones_with_two_biases(fast, plain, bias):
    x = tf.constant(sample("x", 2, 3, 4))
    fast, plain = fast.from_config(fast(3).get_config()), plain(3, recurrent_activation="sigmoid")
    outputs = [fast(x), plain(x)]
    with tf.Session() as session:
        initialize(tf, session)
        *kernels, biases = fast.get_weights()
        plain.set_weights([*kernels, bias(biases)])
        np.testing.assert_allclose(*session.run(outputs), atol=1e-6)


@pytest.mark.parametrize(("layer", "ones"), [(layers.LSTM, [2, 3]), (layers.CuDNNLSTM, [10, 11])])
def test_the_forget_gate_starts_open(layer, ones):
    layer = layer(2)
    layer(tf.zeros([1, 1, 1]))
    with tf.Session():
        assert list(np.flatnonzero(layer.get_weights()[2])) == ones


def test_a_keras_dropout_mask_lasts_a_whole_sequence():
    tf.set_random_seed(1)
    layer = layers.SimpleRNN(
        32,
        None,
        kernel_initializer="identity",
        recurrent_initializer="zeros",
        dropout=0.5,
        return_sequences=True,
    )
    output = layer(tf.ones([2, 3, 32]))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        assert (session.run(output) == 1).all()
        dropped = session.run(output, {tf.keras.backend.learning_phase(): True})
    assert set(dropped.flat) == {0, 2}
    assert (dropped == dropped[:, :1]).all()


def test_keras_layers_come_back_from_their_configs():
    stacked = layers.RNN([layers.GRUCell(2), layers.LSTMCell(3)], return_sequences=True)
    layer = layers.Bidirectional(
        layers.LSTM(3, return_sequences=True, go_backwards=True), "sum", None, stacked
    )
    copy = layers.deserialize(layers.serialize(layer))
    assert copy.get_config() == layer.get_config()
    assert copy(tf.zeros([1, 4, 5])).shape == [1, 4, 3]
    assert len(copy.weights) == 9


def test_buckets_may_share_one_cell():
    cell, ids = rnn.GRUCell(2), [tf.constant([0, 1])] * 2

    def model(x, y):
        return tf.nn.seq2seq.embedding_rnn_seq2seq(x, y, cell, 3, 3, 2)

    def old_loss(inputs, labels):
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=inputs)

    weights = [tf.ones(2)] * 2
    _, losses = tf.nn.seq2seq.model_with_buckets(
        ids, ids, ids, weights, [(2, 2)] * 2, model, old_loss
    )
    np.testing.assert_allclose(*run(losses))


def test_a_state_saver_gets_the_last_state():
    class Saver:
        kept = tf.Variable(tf.zeros([1, 2]))

        def state(self, name):
            return self.kept

        def save_state(self, name, value):
            return self.kept.assign(value)

    _, state = tf.nn.state_saving_rnn(rnn.GRUCell(2), [tf.ones([1, 3])] * 2, Saver(), "h")
    np.testing.assert_array_equal(*run([state, Saver.kept]))


def test_no_steps_leave_the_state_alone():
    x, first = tf.placeholder(tf.float32, [2, None, 3]), sample("h", 2, 4)
    outputs, state = run(
        tf.nn.dynamic_rnn(rnn.GRUCell(4), x, initial_state=first), {x: np.ones((2, 0, 3))}
    )
    assert outputs.shape == (2, 0, 4)
    np.testing.assert_array_equal(state, first)


def test_a_crf_of_one_step():
    scores, transitions = sample("x", 2, 1, 3), sample("t", 3, 3)
    likelihood, _ = tf.contrib.crf.crf_log_likelihood(scores, [[0], [2]], [1, 0], transitions)
    tags, _ = tf.contrib.crf.crf_decode(scores, transitions, [1, 1])
    likelihood, tags = run([likelihood, tags])
    first = scores[0, 0]
    np.testing.assert_allclose(likelihood, [first[0] - np.log(np.exp(first).sum()), 0], rtol=1e-5)
    np.testing.assert_array_equal(tags, scores.argmax(2))


def test_bad_values_are_named():
    x, lengths = tf.zeros([2, 3, 4]), tf.placeholder(tf.int32, [None])
    cell = rnn.BasicRNNCell(4)
    decoder = s2s.BasicDecoder(cell, s2s.TrainingHelper(x, lengths), x[:, 0])
    parents = tf.reshape(lengths, [2, 1, 1])
    for fetch, fed, message in [
        (tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32), [1], "one length for each"),
        (s2s.dynamic_decode(decoder), [4, 1], "exceeds the inputs"),
        (s2s.gather_tree(parents, parents, [2], 9), [0, 5], "parent id"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            run(fetch, {lengths: fed})


def test_checking_lengths_calls_no_python():
    x, lengths = tf.placeholder(tf.float32, [2, 3, 4]), tf.placeholder(tf.int32, [2])
    cell = s2s.AttentionWrapper(rnn.GRUCell(4), s2s.LuongAttention(4, x, lengths))
    decoder = s2s.BasicDecoder(cell, s2s.TrainingHelper(x, lengths), cell.zero_state(2, tf.float32))
    function = tf.compile(s2s.dynamic_decode(decoder)[0].rnn_output, [x, lengths])
    assert "host_call" not in function.ir("optimized")
    with pytest.raises(tf.errors.InvalidArgumentError, match="above zero"):
        function(sample("x", 2, 3, 4), [1, 0])


def test_bad_arguments_are_named():
    x = tf.placeholder(tf.float32, [2, 3, None])
    with pytest.raises(TypeError, match="not an RNNCell"):
        tf.nn.dynamic_rnn(rnn, x)
    with pytest.raises(ValueError, match="dtype must be given"):
        tf.nn.dynamic_rnn(rnn.GRUCell(2), x)
    with pytest.raises(ValueError, match="last size of the inputs"):
        tf.nn.dynamic_rnn(rnn.GRUCell(2), x, dtype=tf.float32)
    with pytest.raises(TypeError, match="must be a list"):
        tf.nn.rnn(rnn.GRUCell(2), x)


def test_compatible_cells_read_a_cudnn_lstms_checkpoint(sess, tmp_path):
    cudnn, x = tf.contrib.cudnn_rnn, tf.constant(sample("x", 3, 2, 4))
    h, c = sample("h", 2, 2, 5), sample("c", 2, 2, 5)
    outputs, (last_h, last_c) = cudnn.CudnnLSTM(2, 5, bias_initializer=tf.random_normal)(x, (h, c))
    sess.run(tf.global_variables_initializer())
    path, count = tf.train.Saver().save(sess, str(tmp_path / "model")), len(tf.global_variables())
    with tf.variable_scope("cudnn_lstm", reuse=tf.AUTO_REUSE):
        cell = rnn.MultiRNNCell([cudnn.CudnnCompatibleLSTMCell(5) for _ in range(2)])
        first = tuple(map(rnn.LSTMStateTuple, c, h))
        wanted, states = tf.nn.dynamic_rnn(cell, x, initial_state=first, time_major=True)
    tf.train.Saver(tf.global_variables()[count:]).restore(sess, path)
    for pair in sess.run([(outputs, wanted), (last_h[0], states[0].h), (last_c[1], states[1].c)]):
        np.testing.assert_allclose(*pair, atol=1e-6)


def test_a_cudnn_layer_initialises_each_gate_and_both_biases(sess):
    layer = tf.contrib.cudnn_rnn.CudnnLSTM(1, 50, bias_initializer=tf.constant_initializer(0.25))
    layer(tf.zeros([1, 1, 4]))
    sess.run(tf.global_variables_initializer())
    kernel, bias = sess.run(tf.global_variables())
    limits = np.sqrt([6 / (50 + 4), 6 / (50 + 50)])
    np.testing.assert_allclose([abs(x).max() for x in (kernel[:4], kernel[4:])], limits, 0.02)
    assert bias.tolist() == [[0.25] * 200] * 2


def test_a_two_way_cudnn_gru():
    layer = tf.contrib.cudnn_rnn.CudnnGRU(2, 5, direction="bidirectional")
    outputs, (h,) = run(layer(tf.constant(sample("x", 3, 2, 4))))
    assert [list(h.shape)] == list(layer.state_shape(2))
    np.testing.assert_array_equal(
        np.hstack([outputs[-1, :, :5], outputs[0, :, 5:]]), np.hstack(h[2:])
    )
    scope = (
        "cudnn_gru/stack_bidirectional_rnn/cell_0/bidirectional_rnn/fw/cudnn_compatible_gru_cell"
    )
    assert layer.weights[0].name == f"{scope}/gates/kernel:0"


def test_an_encoders_states_and_an_embeddings_mask_reach_a_keras_layer():
    embedding = layers.Embedding(5, 3, mask_zero=True)
    encoder = layers.Bidirectional(layers.GRU(2, return_state=True))
    decoder = layers.LSTM(2)

    def model(ids):
        _, *states = encoder(embedding(tf.constant([ids])))
        return decoder(embedding(tf.constant([ids])), initial_state=states)

    np.testing.assert_allclose(*run([model([3, 1]), model([3, 0, 1, 0])]), atol=1e-6)
    assert decoder.inbound_nodes[0].inbound_layers == [embedding, encoder, encoder]
