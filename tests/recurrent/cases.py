"""Recurrent programs whose answers are recorded from TensorFlow 1.15."""

import numpy as np

from tests.recorded import initialize, sample

LENGTHS = [4, 2, 0]


def digest(x):
    """A float array's shape and two weighted sums, which keep the record small."""
    x = np.asarray(x)
    if x.dtype.kind != "f" or x.size < 3:
        return x
    return [list(x.shape), (sample("digest", 2, x.size) @ np.clip(x.ravel(), -1e3, 1e3))]


def answers(tf, results, feeds=None, differentiate=True):
    """The variables' names, the results, and the gradients of a sum of the results."""
    results = [x.stack() if isinstance(x, tf.TensorArray) else x for x in tf.nest.flatten(results)]
    variables = sorted(tf.trainable_variables(), key=lambda x: x.name)
    gradients = []
    if differentiate:
        loss = tf.add_n([tf.reduce_sum(tf.sin(x + 1)) for x in results if x.dtype.is_floating])
        wanted = variables + [x for x in feeds or () if x.dtype.is_floating]
        gradients = [tf.convert_to_tensor(x) for x in tf.gradients(loss, wanted) if x is not None]
    with tf.Session() as session:
        initialize(tf, session)
        values = session.run(results + gradients, feeds)
    return [[x.name for x in variables], [digest(x) for x in values]]


def sequences(tf, name="x", shape=(3, 5, 3)):
    x = tf.placeholder(tf.float32, [None, None, *shape[2:]])
    return x, {x: sample(name, *shape) * 3}


def steps(tf, count=3, name="x"):
    return [tf.constant(sample(name + str(at), 3, 3)) for at in range(count)]


def through_cells(tf, *cells, lengths=LENGTHS):
    x, feeds = sequences(tf)
    results = [
        tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32, scope="rnn" + str(at))
        for at, cell in enumerate(cells)
    ]
    return answers(tf, results, feeds)


def case_basic_cells(tf):
    rnn = tf.nn.rnn_cell
    return through_cells(
        tf, rnn.BasicRNNCell(2, "relu"), rnn.GRUCell(2), rnn.BasicLSTMCell(2), lengths=None
    )


def case_lstm_options(tf):
    rnn = tf.nn.rnn_cell
    full = rnn.LSTMCell(4, True, 0.2, num_proj=2, proj_clip=0.03, forget_bias=0.5, name="own")
    return through_cells(tf, full, rnn.BasicLSTMCell(2, state_is_tuple=False))


def case_wrappers(tf):
    rnn = tf.contrib.rnn
    stack = rnn.MultiRNNCell(
        [
            rnn.DropoutWrapper(rnn.ResidualWrapper(rnn.GRUCell(3))),
            rnn.HighwayWrapper(rnn.DeviceWrapper(rnn.BasicLSTMCell(3), "/cpu:0"), False),
        ]
    )
    flat = rnn.MultiRNNCell([rnn.GRUCell(2), rnn.BasicRNNCell(3)], state_is_tuple=False)
    projected = rnn.OutputProjectionWrapper(rnn.InputProjectionWrapper(flat, 4), 2, tf.tanh)
    return through_cells(tf, stack, projected, rnn.AttentionCellWrapper(rnn.LSTMCell(2), 3, 4, 5))


def case_contrib_cells(tf):
    rnn = tf.contrib.rnn
    return through_cells(
        tf,
        rnn.NASCell(3, 2, True),
        rnn.UGRNNCell(2),
        rnn.SRUCell(2),
        rnn.IndRNNCell(2),
        rnn.IndyGRUCell(2),
        rnn.IndyLSTMCell(2),
    )


def case_contrib_lstms(tf):
    rnn = tf.contrib.rnn
    return through_cells(
        tf,
        rnn.LayerNormBasicLSTMCell(4),
        rnn.LayerNormBasicLSTMCell(2, layer_norm=False),
        rnn.CoupledInputForgetGateLSTMCell(3, True, num_proj=2, num_unit_shards=2),
        rnn.LSTMBlockCell(2, 0.5, 0.2, True),
        rnn.GRUBlockCell(2),
        rnn.GRUBlockCellV2(2),
    )


def case_convolutional_cell(tf):
    x, feeds = sequences(tf, shape=(2, 3, 4, 4, 2))
    cell = tf.contrib.rnn.Conv2DLSTMCell(
        input_shape=[4, 4, 2], output_channels=3, kernel_shape=[3, 3]
    )
    return answers(tf, tf.nn.dynamic_rnn(cell, x, dtype=tf.float32), feeds)


def case_fused_cells(tf):
    rnn, (x, feeds) = tf.contrib.rnn, sequences(tf, shape=(5, 3, 3))
    backward = rnn.TimeReversedFusedRNN(rnn.FusedRNNCellAdaptor(rnn.GRUCell(2), True))
    cells = [rnn.LSTMBlockFusedCell(2, use_peephole=True), backward]
    return answers(
        tf, [cell(x, dtype=tf.float32, sequence_length=[4, 2, 1]) for cell in cells], feeds
    )


def case_seeded_dropout(tf):
    tf.set_random_seed(1)
    rnn, (x, feeds) = tf.nn.rnn_cell, sequences(tf)
    cells = [
        rnn.DropoutWrapper(rnn.LSTMCell(4), 0.7, 0.6, 0.5, variational, 3, tf.float32, seed=3)
        for variational in (False, True)
    ]
    results = [
        tf.nn.dynamic_rnn(c, x, dtype=tf.float32, parallel_iterations=1, scope="rnn" + str(at))
        for at, c in enumerate(cells)
    ]
    return answers(tf, results, feeds)


def case_own_cells_and_sharing(tf):
    class Own(tf.nn.rnn_cell.RNNCell):
        state_size = output_size = property(lambda self: 3)

        def call(self, inputs, state):
            output = tf.tanh(inputs + tf.matmul(state, tf.get_variable("w", [3, 3])))
            return output, output

    own, shared = Own(), tf.nn.rnn_cell.GRUCell(3)
    stack = tf.nn.rnn_cell.MultiRNNCell([shared, shared, own])
    results = [tf.nn.static_rnn(stack, steps(tf), dtype=tf.float32, sequence_length=LENGTHS)]
    for reuse in (False, True):
        with tf.variable_scope("model", reuse=reuse):
            results.append(
                tf.nn.static_rnn(tf.nn.rnn_cell.LSTMCell(2), steps(tf), dtype=tf.float32)
            )
    return answers(tf, results), sorted({x.name for x in stack.trainable_weights})


def case_both_directions(tf):
    rnn, (x, feeds) = tf.contrib.rnn, sequences(tf)

    def pair():
        return rnn.GRUCell(2), rnn.BasicRNNCell(3)

    options = {"dtype": tf.float32, "sequence_length": [3, 2, 0]}
    results = [
        tf.nn.bidirectional_dynamic_rnn(*pair(), x, **options),
        tf.nn.bidirectional_dynamic_rnn(*pair(), x, dtype=tf.float32, time_major=True, scope="a"),
        rnn.stack_bidirectional_dynamic_rnn(list(pair()), list(pair()), x, **options),
        rnn.stack_bidirectional_rnn([pair()[1]], [pair()[1]], steps(tf), scope="b", **options),
    ]
    return answers(tf, results, feeds)


def case_raw_rnn(tf):
    cell, x = tf.nn.rnn_cell.LSTMCell(2), tf.constant(sample("x", 5, 3, 3))

    def loop_fn(time, output, state, total):
        state = cell.zero_state(3, tf.float32) if output is None else state
        total = tf.constant(0.0) if output is None else total + tf.reduce_sum(output)
        return time >= tf.constant(LENGTHS), x[time], state, output, total

    return answers(tf, tf.nn.raw_rnn(cell, loop_fn))


def attending(tf, kinds, beams=1, **options):
    """A decoder's cell, its first state and its embedding."""
    s2s = tf.contrib.seq2seq
    memory = tf.get_variable("memory", [3, 4, 3]) * 3
    memory, lengths = s2s.tile_batch((memory, tf.constant([4, 2, 1])), beams)
    mechanisms = [kind(4, memory, lengths, True) for kind in kinds]
    cell = s2s.AttentionWrapper(
        tf.nn.rnn_cell.LSTMCell(4), mechanisms if kinds[1:] else mechanisms[0], **options
    )
    return cell, cell.zero_state(3 * beams, tf.float32), tf.get_variable("table", [6, 3]) * 8


def taught(tf, kinds, impute=False, **options):
    s2s, (x, feeds) = tf.contrib.seq2seq, sequences(tf)
    cell, state, _ = attending(tf, kinds, **options)
    decoder = s2s.BasicDecoder(cell, s2s.TrainingHelper(x, [5, 2, 3]), state, tf.layers.Dense(6))
    return answers(tf, s2s.dynamic_decode(decoder, impute_finished=impute), feeds)


def case_luong_attention(tf):
    return taught(
        tf, [tf.contrib.seq2seq.LuongAttention], attention_layer_size=2, alignment_history=True
    )


def case_several_mechanisms(tf):
    s2s = tf.contrib.seq2seq
    return taught(
        tf, [s2s.BahdanauAttention, s2s.LuongAttention], True, attention_layer_size=[2, 3]
    )


def case_monotonic_attention(tf):
    s2s = tf.contrib.seq2seq
    chance, previous = sample("p", 2, 5) + 0.5, np.eye(5, dtype=np.float32)[:2]
    modes = [
        s2s.monotonic_attention(chance, previous, x) for x in ("recursive", "parallel", "hard")
    ]
    kinds = [s2s.BahdanauMonotonicAttention, s2s.LuongMonotonicAttention]
    return taught(tf, kinds, output_attention=False), answers(
        tf, [modes, s2s.hardmax(chance)], None, False
    )


def case_helpers(tf):
    tf.set_random_seed(1)
    s2s, x = tf.contrib.seq2seq, tf.constant(sample("x", 3, 5, 6))
    table = tf.get_variable("table", [6, 6]) * 8
    helpers = [
        s2s.GreedyEmbeddingHelper(table, [0, 1, 2], 3),
        s2s.SampleEmbeddingHelper(table, [0, 1, 2], 3, 0.5, seed=1),
        s2s.ScheduledEmbeddingTrainingHelper(x, [4, 4, 4], table, 0.5, seed=1, scheduling_seed=2),
        s2s.ScheduledOutputTrainingHelper(x, [4, 4, 4], 0.5, seed=4),
        s2s.InferenceHelper(tf.tanh, [6], tf.float32, x[:, 0], lambda y: y[:, 0] > 0.2),
    ]
    cell = tf.nn.rnn_cell.GRUCell(6)
    decoders = [s2s.BasicDecoder(cell, helper, x[:, 1]) for helper in helpers]
    return answers(
        tf, [s2s.dynamic_decode(x, True, maximum_iterations=6) for x in decoders], None, False
    )


def searched(tf, **penalties):
    s2s = tf.contrib.seq2seq
    cell, state, table = attending(
        tf, [s2s.BahdanauAttention], 3, alignment_history=True, output_attention=False
    )
    # With a known batch size, TensorFlow would leave the history of alignments unsorted.
    starts = tf.placeholder_with_default([0, 1, 2], [None])
    decoder = s2s.BeamSearchDecoder(
        cell, table, starts, 4, state, 3, tf.layers.Dense(6), **penalties
    )
    return answers(tf, s2s.dynamic_decode(decoder, maximum_iterations=5), None, False)


def case_beam_search(tf):
    return searched(tf)


def case_beam_search_with_penalties(tf):
    return searched(tf, length_penalty_weight=2.5, coverage_penalty_weight=0.2)


def case_sequence_loss(tf):
    arguments = tf.get_variable("logits", [2, 3, 4]), tf.constant([[0, 1, 2], [3, 2, 1]])
    weights = tf.constant([[1, 0.5, 0], [2, 1, 0]])
    flags = [
        [x == "1" for x in bits]
        for bits in ["1100", "1000", "0100", "0000", "0011", "0010", "0001", "1001"]
    ]
    return answers(tf, [tf.contrib.seq2seq.sequence_loss(*arguments, weights, *x) for x in flags])


def symbols(tf, count):
    return [tf.constant([at, 3 - at]) for at in range(count)]


def case_legacy_models(tf):
    legacy, cell = tf.contrib.legacy_seq2seq, lambda: tf.nn.rnn_cell.BasicRNNCell(3)
    ids, inputs = (symbols(tf, 2), symbols(tf, 3)), (steps(tf, 2), steps(tf, 2, "y"))
    results = [
        legacy.basic_rnn_seq2seq(*inputs, cell()),
        legacy.tied_rnn_seq2seq(*inputs, cell(), lambda previous, time: previous * 2),
        legacy.embedding_rnn_seq2seq(*ids, cell(), 4, 5, 2, feed_previous=tf.constant(True)),
        legacy.embedding_tied_rnn_seq2seq(*ids, cell(), 4, 2, feed_previous=True),
        legacy.one2many_rnn_seq2seq(ids[0], {"a": ids[1]}, cell(), {"a": cell()}, 4, {"a": 5}, 2),
    ]
    return answers(tf, results)


def case_legacy_attention_with_buckets(tf):
    legacy = tf.contrib.legacy_seq2seq

    def model(x, y):
        cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.BasicLSTMCell(2)])
        return legacy.embedding_attention_seq2seq(
            x, y, cell, 4, 5, 2, 2, initial_state_attention=True
        )

    ids, weights = symbols(tf, 3), [tf.constant([1.0, 0.5])] * 3
    return answers(tf, legacy.model_with_buckets(ids, ids, ids, weights, [(1, 1), (3, 2)], model))


def case_crf(tf):
    crf, (x, feeds) = tf.contrib.crf, sequences(tf)
    x.set_shape([None, 5, 3])
    tags, lengths = tf.constant(np.arange(15).reshape(3, 5) % 3, tf.int32), tf.constant([5, 2, 1])
    likelihood, transitions = crf.crf_log_likelihood(x, tags, lengths)
    allowed = crf.crf_multitag_sequence_score(x, tf.one_hot(tags, 3) < 0.5, lengths, transitions)
    path, score = crf.viterbi_decode(sample("s", 4, 3), sample("t", 3, 3))
    decoded = answers(tf, [allowed, crf.crf_decode(x, transitions, lengths)], feeds, False)
    return answers(tf, likelihood, feeds), decoded, [int(tag) for tag in path], score


def through_layers(tf, layers, masked=False, **options):
    x, feeds = sequences(tf)
    x.set_shape([None, 5, 3])
    if masked:
        options["mask"] = tf.constant(sample("mask", 3, 5) > -0.1)
    return answers(tf, [layer(x, **options) for layer in layers], feeds)


def case_keras_layers(tf):
    k = tf.keras.layers
    return through_layers(
        tf,
        [
            k.SimpleRNN(2, name="a", go_backwards=True, return_sequences=True),
            k.GRU(2, name="b", return_state=True),
            k.GRU(2, name="c", reset_after=True, recurrent_activation="sigmoid", unroll=True),
            k.LSTM(
                2, name="d", return_sequences=True, return_state=True, dropout=0.5, time_major=True
            ),
            k.RNN(tf.keras.experimental.PeepholeLSTMCell(2), name="e"),
            k.TimeDistributed(k.Dense(2), name="f"),
        ],
    )


def case_keras_masks(tf):
    k = tf.keras.layers
    return through_layers(
        tf,
        [
            k.LSTM(2, name="a", return_sequences=True, return_state=True),
            k.GRU(2, name="b", go_backwards=True, use_bias=False),
            k.Bidirectional(
                k.LSTM(2, name="l", return_sequences=True, return_state=True), name="c"
            ),
            k.Bidirectional(k.SimpleRNN(2, name="s"), "ave", name="d"),
        ],
        True,
    )


def case_keras_cells_and_states(tf):
    k, (x, feeds) = tf.keras.layers, sequences(tf)
    stacked = k.RNN([k.GRUCell(2), k.LSTMCell(3)], return_state=True, name="a")(x)
    started = k.LSTM(3, name="b")(x, initial_state=[x[:, 0], x[:, 1]])
    plain = tf.nn.dynamic_rnn(k.SimpleRNNCell(2, name="c"), x, dtype=tf.float32)
    return answers(tf, [stacked, started, plain], feeds)


def case_keras_stateful(tf):
    layer = tf.keras.layers.LSTM(2, stateful=True, name="a")
    output = layer(tf.constant(sample("x", 2, 3, 3)))
    with tf.Session() as session:
        initialize(tf, session)
        layer.reset_states([sample("h", 2, 2), sample("c", 2, 2)])
        results = [session.run([output, layer.updates])[0] for _ in range(2)]
        layer.reset_states()
        return results, session.run(output), [x.name for x in layer.weights]


def case_keras_configs_and_shapes(tf):
    k = tf.keras.layers
    layers = [
        k.SimpleRNN(2),
        k.GRU(2, return_state=True),
        k.LSTM(2, return_sequences=True),
        k.Bidirectional(k.GRU(3)),
    ]
    shapes = [tf.nest.flatten(x.compute_output_shape((4, 5, 3))) for x in layers]
    return [sorted(x.get_config()) for x in layers], [[x.as_list() for x in y] for y in shapes]


def case_keras_convolutional_lstm(tf):
    x, feeds = sequences(tf, shape=(2, 3, 5, 5, 2))
    layer = tf.keras.layers.ConvLSTM2D(3, 2, 2, return_sequences=True, name="a")
    return answers(tf, layer(x), feeds), layer.compute_output_shape((4, 3, 7, 9, 2)).as_list()


def case_rarer_cells(tf):
    rnn, cudnn = tf.contrib.rnn, tf.contrib.cudnn_rnn
    grouped = rnn.InputProjectionWrapper(rnn.GLSTMCell(4, None, 2, 2, activation=tf.sin), 4)
    compatible = cudnn.CudnnCompatibleGRUCell(2), cudnn.CudnnCompatibleLSTMCell(2)
    return through_cells(tf, grouped, rnn.IntersectionRNNCell(2, 2), *compatible)


def case_phased_lstm(tf):
    x, feeds = sequences(tf)
    cell = tf.contrib.rnn.PhasedLSTMCell(4, True)
    return answers(tf, tf.nn.dynamic_rnn(cell, (x[:, :, :1], x), dtype=tf.float32)[0], feeds, False)


def case_subclasses_as_programs_write_them(tf):
    s2s = tf.contrib.seq2seq

    class Old(tf.nn.rnn_cell.RNNCell):
        state_size = output_size = property(lambda self: self.units)

        def __init__(self, units):
            self.units = units

        def __call__(self, inputs, state, scope=None):
            with tf.variable_scope(scope or "Old"):
                output = tf.tanh(tf.layers.dense(tf.concat([inputs, state], 1), self.units))
            return output, output

    class Cumulative(s2s.BahdanauAttention):
        def __call__(self, query, state):
            score = tf.reduce_sum(self._keys * self.query_layer(query)[:, None], 2) - state
            alignments = self._probability_fn(score, state)
            return alignments, state + alignments

    x, feeds = sequences(tf)
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.DropoutWrapper(Old(2)), Old(3)])
    cell = s2s.AttentionWrapper(cell, Cumulative(2, x, [5, 2, 1]))
    return answers(tf, tf.nn.dynamic_rnn(cell, x, dtype=tf.float32), feeds)
