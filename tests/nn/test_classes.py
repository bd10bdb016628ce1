"""Embeddings, sampled losses and CTC."""

import numpy as np
import pytest

import graphc as tf
from tests.nn.support import check, normal

IDS = np.int64([[0, 7], [3, 3], [6, 2]])
PLACES = np.int64([[0, 0], [0, 1], [2, 0], [2, 1], [2, 2]])


def test_embedding_lookup():
    def build(tf, a, b, c, ids):
        whole = tf.nn.embedding_lookup(tf.concat([a, b, c], 0), ids, max_norm=1.5)
        return [whole, *(tf.nn.embedding_lookup([a, b, c], ids, way) for way in ("mod", "div"))]

    check(build, normal(3, 4), normal(3, 4, seed=1), normal(2, 4), IDS)


def test_gradient_of_a_lookup_is_its_rows():
    table = tf.Variable(normal(8, 2))
    (gradient,) = tf.gradients(tf.nn.embedding_lookup(table, IDS), table)
    assert isinstance(gradient, tf.IndexedSlices)


@pytest.mark.parametrize("combiner", ["sum", "mean", "sqrtn"])
def test_sparse_lookups(combiner):
    def build(tf, table, ids, weights):
        sparse = [tf.SparseTensor(PLACES, x, [4, 3]) for x in (ids, weights, ids - 2)]
        return [
            tf.nn.embedding_lookup_sparse(table, sparse[0], None, combiner=combiner),
            tf.nn.embedding_lookup_sparse(table, sparse[0], sparse[1], combiner=combiner),
            tf.nn.safe_embedding_lookup_sparse([table], sparse[2], sparse[1], combiner),
            tf.nn.safe_embedding_lookup_sparse([table], sparse[2], None, combiner, default_id=1),
        ]

    check(build, normal(6, 2), np.int64([1, 5, 2, 2, 4]), [1.0, 2, 0.5, 3, 1], ways=["fed"])


@pytest.mark.parametrize("unique", [True, False])
def test_seeded_samplers_give_tensorflows_numbers(unique):
    def build(tf, ids):
        samplers = tf.nn.uniform_candidate_sampler, tf.nn.log_uniform_candidate_sampler
        return [list(sampler(ids, 2, 6, unique, 9, seed=3)) for sampler in samplers]

    check(build, IDS, order=0)


def test_unigram_samplers(sess):
    fixed = tf.nn.fixed_unigram_candidate_sampler(
        [[1]], 1, 4000, False, 4, distortion=0.5, num_reserved_ids=1, unigrams=[1, 4, 25], seed=1
    )
    classes, true_count, _ = sess.run(fixed)
    np.testing.assert_allclose(np.bincount(classes) / 4000, [0, 1 / 8, 2 / 8, 5 / 8], atol=0.03)
    np.testing.assert_allclose(true_count, [[500]])
    learned = tf.nn.learned_unigram_candidate_sampler([[2], [2]], 1, 6, False, 4, seed=1)
    counts = [sess.run(learned).true_expected_count[0, 0] for _ in range(2)]
    np.testing.assert_allclose(counts, [6 / 4, 6 * 3 / 6])


def test_too_many_unique_candidates():
    with pytest.raises(ValueError, match="3 different classes from 2"):
        tf.nn.fixed_unigram_candidate_sampler([[0]], 1, 3, True, 3, unigrams=[1, 0, 1])


def test_sampled_losses():
    def build(tf, weights, biases, x, ids):
        sample = tf.nn.log_uniform_candidate_sampler(ids, 2, 5, True, 8, seed=1)
        return [
            *(
                loss(weights, biases, ids, x, 5, 8, 2, sample)
                for loss in (tf.nn.nce_loss, tf.nn.sampled_softmax_loss)
            ),
            *map(tf.stop_gradient, tf.nn.compute_accidental_hits(ids, sample[0], 2)),
        ]

    check(build, normal(8, 3), normal(8), normal(3, 3), IDS)


@pytest.mark.parametrize(
    "options", [{}, {"preprocess_collapse_repeated": True}, {"ctc_merge_repeated": False}]
)
def test_ctc_loss(options):
    def build(tf, logits, labels, steps):
        places = np.int64([[0, 0], [0, 1], [1, 0], [2, 0], [2, 1], [2, 2]])
        return tf.nn.ctc_loss(tf.SparseTensor(places, labels, [3, 3]), logits, steps, **options)

    check(build, normal(6, 3, 4), [0, 2, 1, 1, 1, 0], [4, 1, 6])


def test_ctc_loss_with_dense_labels():
    check(
        lambda tf, logits: tf.nn.ctc_loss_v2(tf.constant([[1, 3], [2, 0]]), logits, [2, 1], [5, 3]),
        normal(5, 2, 4),
        ways=["fed"],
    )


def test_ctc_labels_that_cannot_fit(sess):
    labels, logits = tf.SparseTensor([[0, 0], [0, 1]], [1, 1], [1, 2]), normal(2, 1, 3)
    assert sess.run(tf.nn.ctc_loss(labels, logits, [2])) == [np.inf]
    assert sess.run(
        tf.nn.ctc_loss(labels, logits, [1], ignore_longer_outputs_than_inputs=True)
    ) == [0]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Not enough time"):
        sess.run(tf.nn.ctc_loss(labels, logits, [1]))


@pytest.mark.parametrize("merge", [True, False])
def test_ctc_decoders(merge):
    def build(tf, logits, steps):
        greedy = tf.nn.ctc_greedy_decoder(logits, steps, merge)
        beams = tf.nn.ctc_beam_search_decoder(logits, steps, 60, 3, merge)
        return [
            [[(x.indices, x.values, x.dense_shape) for x in paths], score]
            for paths, score in (greedy, beams)
        ]

    check(build, normal(7, 3, 4) * 2, [7, 2, 5], order=0)
