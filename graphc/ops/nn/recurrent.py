"""The fused LSTM and GRU cells, and the paths of a beam search."""

from __future__ import annotations

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Size, Value

_CELL_RANKS = {"cs_prev": 2, "h_prev": 2, "w": 2, "wci": 1, "wcf": 1, "wco": 1, "b": 1}
_SEVEN = "T, T, T, T, T, T, T"


def _affine(x: Value, h: Value, weights: Value, bias: Value, count: int) -> list[Value]:
    """`count` gates, each as wide as `h`, from `x` and `h` side by side."""
    width: Size = ir.expect_rank(h, 2, "h_prev").shape[1]
    joined = ir.concat(
        [ir.expect_shape(x, [h.shape[0], ir.expect_rank(x, 2, "x").shape[1]], "x"), h], 1
    )
    weights = ir.expect_shape(weights, [joined.shape[1], count * width], "the weights")
    product = ir.assume_shape(ir.matmul(joined, weights), [h.shape[0], count * width])
    return ir.split(
        product + ir.expect_shape(bias, [count * width], "the bias"), 1, [width] * count
    )


def _lstm_cell(
    x: Value,
    cs_prev: Value,
    h_prev: Value,
    w: Value,
    peepholes: list[Value],
    b: Value,
    order: str,
    forget_bias: float,
    cell_clip: float,
) -> list[Value]:
    gates = dict(zip(order, _affine(x, h_prev, w, b, 4), strict=True))
    cs_prev = ir.expect_shape(cs_prev, h_prev.shape, "cs_prev")

    def gate(name: str, cell: Value) -> Value:
        if not peepholes:
            return gates[name]
        weights = ir.expect_shape(peepholes["ifo".index(name)], cell.shape[1:], f"wc{name}")
        return gates[name] + cell * weights

    i, f = ir.logistic(gate("i", cs_prev)), ir.logistic(gate("f", cs_prev) + forget_bias)
    ci = ir.tanh(gates["c"])
    cs = ci * i + cs_prev * f
    if cell_clip > 0:  # TensorFlow's gradient passes straight through the clip.
        cs = ir.stand_in(ir.minimum(ir.maximum(cs, -cell_clip), cell_clip), cs)
    o, co = ir.logistic(gate("o", cs)), ir.tanh(cs)
    return [i, cs, f, o, ci, co, co * o]


@op("LSTMBlockCell", f"T, {_SEVEN} -> {_SEVEN}", T=ir.FLOATS, ranks={"x": 2, **_CELL_RANKS})
def LSTMBlockCell(
    x: Value,
    cs_prev: Value,
    h_prev: Value,
    w: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    b: Value,
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> list[Value]:
    peepholes = [wci, wcf, wco] if use_peephole else []
    return _lstm_cell(x, cs_prev, h_prev, w, peepholes, b, "icfo", forget_bias, cell_clip)


def _lstm_layer(
    seq_len_max: Value,
    x: Value,
    cs_prev: Value,
    h_prev: Value,
    w: Value,
    peepholes: list[Value],
    b: Value,
    order: str,
    forget_bias: float,
    cell_clip: float,
) -> list[Value]:
    """The cell's seven outputs at every step, and zeros from `seq_len_max` on."""
    steps, length = ir.to_size(seq_len_max, "seq_len_max"), ir.expect_rank(x, 3, "x").shape[0]
    ir.require_at_most(steps, length, "seq_len_max is {}, but x has {} steps", steps, length)
    cs_prev, h_prev = ir.same_shape(cs_prev, h_prev)

    def step(time: Value, cs: Value, h: Value, *history: Value) -> list[Value]:
        outputs = _lstm_cell(
            ir.gather(x, [time]), cs, h, w, peepholes, b, order, forget_bias, cell_clip
        )
        written = [ir.scatter(a, [time], new) for a, new in zip(history, outputs, strict=True)]
        return [outputs[1], outputs[6], *written]

    return ir.repeat(
        steps, step, [cs_prev, h_prev, *[ir.zeros([length, *h_prev.shape], x.dtype)] * 7]
    )[2:]


_LAYER_RANKS = {"seq_len_max": 0, "x": 3, **_CELL_RANKS}


@op("BlockLSTM", f"int64, T, {_SEVEN} -> {_SEVEN}", T=ir.FLOATS, ranks=_LAYER_RANKS)
def BlockLSTM(
    seq_len_max: Value,
    x: Value,
    cs_prev: Value,
    h_prev: Value,
    w: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    b: Value,
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> list[Value]:
    peepholes = [wci, wcf, wco] if use_peephole else []
    return _lstm_layer(
        seq_len_max, x, cs_prev, h_prev, w, peepholes, b, "icfo", forget_bias, cell_clip
    )


@op("BlockLSTMV2", f"int64, T, {_SEVEN} -> {_SEVEN}", T=ir.FLOATS, ranks=_LAYER_RANKS)
def BlockLSTMV2(
    seq_len_max: Value,
    x: Value,
    cs_prev: Value,
    h_prev: Value,
    w: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    b: Value,
    *,
    cell_clip: float = 0.0,
    use_peephole: bool = False,
) -> list[Value]:
    peepholes = [wci, wcf, wco] if use_peephole else []
    return _lstm_layer(seq_len_max, x, cs_prev, h_prev, w, peepholes, b, "ifco", 0.0, cell_clip)


@op("GRUBlockCell", "T, T, T, T, T, T -> T, T, T, T", T=ir.FLOATS, ranks={"x": 2, "h_prev": 2})
def GRUBlockCell(
    x: Value, h_prev: Value, w_ru: Value, w_c: Value, b_ru: Value, b_c: Value
) -> list[Value]:
    r, u = map(ir.logistic, _affine(x, h_prev, w_ru, b_ru, 2))
    (c,) = map(ir.tanh, _affine(x, h_prev * r, w_c, b_c, 1))
    return [r, u, c, u * (h_prev - c) + c]


@op("GatherTree", "T, T, int32, T -> T", ranks={"step_ids": 3, "parent_ids": 3, "end_token": 0})
def GatherTree(
    step_ids: Value, parent_ids: Value, max_sequence_lengths: Value, end_token: Value
) -> Value:
    """Each beam's whole path, traced back through its parents, and `end_token` once it has ended."""
    steps, batch, width = ir.expect_rank(step_ids, 3, "step_ids").shape
    parent_ids = ir.expect_shape(parent_ids, step_ids.shape, "parent_ids")
    lengths = ir.expect_shape(max_sequence_lengths, [batch], "max_sequence_lengths")
    lengths, rows = ir.convert(ir.expand_dims(lengths, 1), ir.I64), ir.iota([batch, width])

    def step_back(trip: Value, beams: Value, paths: Value) -> list[Value]:
        time = -trip + (steps - 1)
        ir.check_indices(beams, width, "parent id")
        place, inside = [time, rows, beams], time < lengths
        tokens = ir.select(inside, ir.gather(step_ids, place), end_token)
        beams = ir.select(inside, ir.gather(parent_ids, place), beams)
        return [beams, ir.scatter(paths, [time], tokens)]

    start = [ir.iota([batch, width], 1, step_ids.dtype), ir.zeros_like(step_ids)]
    _, paths = ir.repeat(steps, step_back, start)
    ends = ir.convert(ir.equal(paths, end_token), ir.I32)
    return ir.select(ir.cumulative(ends, "add", 0) > 0, end_token, paths)
