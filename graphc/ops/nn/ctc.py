"""Connectionist temporal classification. Logits are `[time, batch, classes]`; the last is blank."""

from __future__ import annotations

import functools
import math

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Size, Value
from graphc.ops.arrays.data_dependent import previous, size_to_hold, true_positions
from graphc.ops.arrays.sorting import top_k
from graphc.ops.math.reductions import position_of_extreme
from graphc.ops.nn.softmax import Rows, with_gradients

# The logarithm of zero. Unlike an infinity, it leaves differences and gradients finite.
_NEVER = -1e30
_RANKS = {"inputs": 3, "labels_indices": 2, "labels_values": 1, "sequence_length": 1}


def _log_sum(*terms: Value) -> Value:
    top = ir.stop_gradient(functools.reduce(ir.maximum, terms))
    return top + ir.log(functools.reduce(ir.add, [ir.exp(term - top) for term in terms]))


def _is_possible(log_probability: Value) -> Value:
    return ~(log_probability < _NEVER / 2)


def _log_probabilities(inputs: Value) -> Value:
    return ir.maximum(Rows(inputs).log_softmax(), _NEVER)


def _lengths(inputs: Value, sequence_length: Value) -> Value:
    steps, batch, classes = ir.expect_rank(inputs, 3, "inputs").shape
    ir.require_at_most(1, classes, "inputs must have at least one class")
    lengths = ir.expect_shape(sequence_length, [batch], "sequence_length")
    ir.check_indices(lengths, steps + 1, "sequence length")
    return ir.convert(lengths, ir.I64)


def _shifted(x: Value, by: int, fill: float) -> Value:
    """Each row, moved to the right."""
    return ir.slice_axis(ir.pad_axis(x, -1, by, 0, fill), -1, 0, x.shape[-1])


def _dense_labels(
    indices: Value, values: Value, batch: Size, blank: Size, collapse: bool
) -> tuple[Value, Value]:
    """A row of labels for each example, padded with blanks, and the number in each."""
    count = ir.expect_rank(values, 1, "labels_values").size
    rows = ir.index_axis(ir.expect_shape(indices, [count, 2], "labels_indices"), 1, 0)
    ir.check_indices(rows, batch, "a label's example")
    ir.check(previous(rows) <= rows, "labels must be in the order of their examples")
    follows = (ir.iota([count]) > 0) & ir.equal(rows, previous(rows))
    is_kept = values < blank  # Any others may only pad a row.
    is_misplaced = (values < 0) | (is_kept & follows & (previous(values) >= blank))
    ir.check(~is_misplaced, "labels must be in [0, {}): the last class is the blank", blank)
    if collapse:
        is_kept &= ~(follows & ir.equal(values, previous(values)))
    kept = ir.convert(is_kept, ir.I64)
    lengths = ir.scatter(ir.zeros([batch], ir.I64), [rows], kept, "add")
    starts = ir.cumulative(lengths, "add", 0, exclusive=True)
    columns = ir.select(is_kept, ir.cumulative(kept, "add", 0) - 1 - ir.gather(starts, [rows]), -1)
    blanks = ir.full([batch, size_to_hold(columns)], blank, ir.I32)
    return ir.scatter(blanks, [rows, columns], values), lengths


def _log_likelihood(
    scores: Value, steps: Value, labels: Value, lengths: Value, merge_repeated: bool
) -> Value:
    """The forward recursion, over states that are the labels with blanks round each."""
    blank, batch = scores.shape[2] - 1, labels.shape[0]
    shape = [batch, 2 * labels.shape[1] + 1]
    state = ir.iota(shape, 1)
    is_label = ir.equal(state & 1, 1)
    classes = ir.select(is_label, ir.take_along_last(labels, state >> 1), blank)
    may_stay = ~is_label | merge_repeated
    may_skip = is_label & (ir.not_equal(classes, _shifted(classes, 2, -1)) | (not merge_repeated))
    emitted = ir.gather(scores, [ir.iota([scores.shape[0], 1, 1]), ir.iota([batch, 1]), classes])

    def advance(time: Value, alpha: Value) -> list[Value]:
        stay, skip = (
            ir.select(may_stay, alpha, _NEVER),
            ir.select(may_skip, _shifted(alpha, 2, _NEVER), _NEVER),
        )
        reached = _log_sum(stay, _shifted(alpha, 1, _NEVER), skip) + ir.gather(emitted, [time])
        return [ir.select(time < ir.expand_dims(steps, 1), ir.maximum(reached, _NEVER), alpha)]

    start = ir.select(ir.equal(state, 0), ir.constant(0, scores.dtype), _NEVER)
    (alpha,) = ir.repeat(ir.reduce_max(steps), advance, [start])
    last = [ir.iota([batch]), 2 * lengths]
    return _log_sum(ir.gather(alpha, last), ir.gather(_shifted(alpha, 1, _NEVER), last))


@op("CTCLoss", "T, int64, int32, int32 -> T, T", T=frozenset({ir.F32, ir.F64}), ranks=_RANKS)
def CTCLoss(
    inputs: Value,
    labels_indices: Value,
    labels_values: Value,
    sequence_length: Value,
    *,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
) -> list[Value]:
    steps = _lengths(inputs, sequence_length)
    _, batch, classes = inputs.shape
    labels, lengths = _dense_labels(
        labels_indices, labels_values, batch, classes - 1, preprocess_collapse_repeated
    )
    is_counted = (steps > 0) & (lengths <= steps)
    if not ignore_longer_outputs_than_inputs:
        ir.check(is_counted | ir.equal(steps, 0), "Not enough time for target transition sequence")
    scores = _log_probabilities(inputs)
    likelihood = _log_likelihood(scores, steps, labels, lengths, ctc_merge_repeated)
    is_possible = _is_possible(likelihood)
    (posterior,) = ir.gradients(
        [likelihood], [ir.convert(is_possible, inputs.dtype)], [scores], stop=[scores]
    )
    assert posterior is not None
    is_live = is_counted & (ir.iota([inputs.shape[0], 1]) < steps)
    gradient = ir.select(ir.expand_dims(is_live, 2), ir.exp(scores) - posterior, 0)
    loss = ir.select(is_counted, ir.select(is_possible, -likelihood, math.inf), 0)
    return [with_gradients(loss, [inputs], [gradient], axis=1), gradient]


def _sparse_rows(labels: Value, is_kept: Value, merge_repeated: bool) -> list[Value]:
    """The kept labels of each row, closed up, as a sparse tensor's indices, values and shape."""
    if merge_repeated:
        is_kept &= ir.not_equal(labels, _shifted(labels, 1, -1))
    kept = ir.convert(is_kept, ir.I64)
    places = true_positions(ir.flatten(is_kept))
    columns = ir.cumulative(kept, "add", 1, exclusive=True)
    rows, columns, values = (
        ir.gather(ir.flatten(x), [places]) for x in (ir.iota(labels.shape), columns, labels)
    )
    shape = ir.from_sizes([labels.shape[0], size_to_hold(columns)])
    return [ir.stack([rows, columns], 1), ir.convert(values, ir.I64), shape]


@op(
    "CTCGreedyDecoder",
    "T, int32 -> int64, int64, int64, T",
    T=ir.FLOATS,
    ranks=_RANKS,
    differentiable=False,
)
def CTCGreedyDecoder(
    inputs: Value, sequence_length: Value, *, merge_repeated: bool = False, blank_index: int = -1
) -> list[Value]:
    steps = ir.expand_dims(_lengths(inputs, sequence_length), 1)
    scores = ir.transpose(inputs, [1, 0, 2])
    is_live, best = (
        ir.iota(scores.shape[:2], 1) < steps,
        position_of_extreme(scores, "maximum", 2, ir.I32),
    )
    blank = blank_index + scores.shape[2] if blank_index < 0 else blank_index
    cost = -ir.reduce_sum(ir.select(is_live, ir.reduce_max(scores, [2]), 0), [1], keepdims=True)
    return [*_sparse_rows(best, is_live & ir.not_equal(best, blank), merge_repeated), cost]


def _extend_beams(
    scores: Value, prefixes: Value, lengths: Value, blank: Value, label: Value
) -> list[Value]:
    """One step of the search. The beams are `[batch, width]`, best first; prefixes end in -1s.

    `blank` and `label` are the log probabilities of a prefix's paths that end in each.
    """
    batch, width, _ = prefixes.shape
    labels = scores.shape[1] - 1
    example, place = ir.iota([batch, 1]), ir.iota(prefixes.shape, 2)
    total = _log_sum(blank, label)
    is_last = ir.equal(place, ir.expand_dims(lengths - 1, 2))
    last = ir.reduce_max(ir.select(is_last, prefixes, -1), [2])
    # Repeating the last label makes a longer prefix only after a blank.
    is_repeat = ir.equal(ir.iota([labels], 0, ir.I32), ir.expand_dims(last, 2))
    grown = ir.select(is_repeat, ir.expand_dims(blank, 2), ir.expand_dims(total, 2))
    grown += ir.expand_dims(ir.slice_axis(scores, 1, 0, labels), 1)
    # Where a grown prefix is a beam already, its paths join that beam.
    stems = ir.select(is_last, -1, prefixes)
    is_parent = ir.reduce_min(ir.equal(ir.expand_dims(stems, 2), ir.expand_dims(prefixes, 1)), [3])
    is_parent &= ir.expand_dims(_is_possible(total), 1) & ir.expand_dims(
        _is_possible(total) & (last >= 0), 2
    )
    parent = ir.reduce_max(ir.select(is_parent, ir.iota([width]), -1), [2])
    joined = ir.select(parent >= 0, ir.gather(grown, [example, parent, last]), _NEVER)
    grown = ir.scatter(grown, [example, parent, last], ir.constant(_NEVER, grown.dtype))
    label = _log_sum(label + ir.take_along_last(scores, last), joined)
    blank = total + ir.slice_axis(scores, 1, labels, 1)

    candidates = ir.concat([_log_sum(blank, label), ir.reshape(grown, [batch, width * labels])], 1)
    best, choice = top_k(candidates, width)
    choice = ir.convert(choice, ir.I64)
    is_grown = choice >= width
    source = ir.select(is_grown, (choice - width) // labels, choice)
    prefixes, lengths, blank, label = (
        ir.gather(x, [example, source]) for x in (prefixes, lengths, blank, label)
    )
    is_added = ir.equal(place, ir.expand_dims(ir.select(is_grown, lengths, -1), 2))
    added = ir.expand_dims(ir.convert((choice - width) % labels, ir.I32), 2)
    return [
        ir.select(is_added, added, prefixes),
        lengths + ir.convert(is_grown, ir.I64),
        ir.select(is_grown, _NEVER, ir.maximum(blank, _NEVER)),
        ir.maximum(ir.select(is_grown, best, label), _NEVER),
    ]


@op(
    "CTCBeamSearchDecoder",
    "T, int32 -> top_paths*int64, top_paths*int64, top_paths*int64, T",
    T=frozenset({ir.F32, ir.F64}),
    ranks=_RANKS,
    differentiable=False,
)
def CTCBeamSearchDecoder(
    inputs: Value,
    sequence_length: Value,
    *,
    beam_width: int,
    top_paths: int,
    merge_repeated: bool = True,
) -> list[Value]:
    if not 1 <= top_paths <= beam_width:
        raise ir.ShapeError(f"top_paths must be between 1 and the beam width, not {top_paths}")
    steps, scores = _lengths(inputs, sequence_length), _log_probabilities(inputs)
    shape = [steps.size, beam_width]

    def advance(time: Value, *beams: Value) -> list[Value]:
        extended = _extend_beams(ir.gather(scores, [time]), *beams)
        return [
            ir.select(ir.expand_dims(time < steps, *range(1, old.rank)), new, old)
            for old, new in zip(beams, extended, strict=True)
        ]

    never = ir.full(shape, _NEVER, inputs.dtype)
    empty = [ir.full([*shape, inputs.shape[0]], -1, ir.I32), ir.zeros(shape, ir.I64)]
    start = [*empty, ir.select(ir.equal(ir.iota(shape, 1), 0), 0, never), never]
    prefixes, _, blank, label = ir.repeat(ir.reduce_max(steps), advance, start)
    totals = ir.slice_axis(_log_sum(blank, label), 1, 0, top_paths)
    ir.check(_is_possible(totals), "the beam search found fewer than {} paths", top_paths)
    rows = [ir.index_axis(prefixes, 1, path) for path in range(top_paths)]
    paths = [_sparse_rows(labels, labels >= 0, merge_repeated) for labels in rows]
    return [*(part for parts in zip(*paths, strict=True) for part in parts), totals]
