"""Runs a program on both sides, and says how they differ."""

import dataclasses
import random
from unittest import mock

import numpy as np

import graphc
from graphc import compiler
from tests.differential import exclusions
from tests.differential.programs import magnitude, names_in, sample, widened
from tests.interpreted import Interpreted
from tests.oracle import tensorflow

UPDATE_COUNT = 2
DELIBERATE_ERRORS = (ValueError, TypeError, NotImplementedError, graphc.errors.OpError)
# A bad argument may be found earlier by the side that knows more about shapes.
SAME_KIND = {"InvalidArgumentError": "ValueError", "OutOfRangeError": "ValueError"}


@dataclasses.dataclass
class Outcome:
    shapes: dict = dataclasses.field(default_factory=dict)
    runs: list = dataclasses.field(default_factory=list)
    error: Exception | None = None


def run(tf, program):
    outcome, feeds = Outcome(), {}

    def feed(array):
        way, shape = program.way, [None] * array.ndim
        if way == "mixed":  # Drawn from the array alone, so that it survives shortening.
            draw = random.Random(array.tobytes())
            way = draw.choice(["constant", "fed", "partly", "partly"])
            shape = [draw.choice([None, size]) for size in array.shape]
        if way == "constant":
            return tf.constant(array)
        shape = {"fed": array.shape, "shapeless": None}.get(way, shape)
        placeholder = tf.placeholder(tf.as_dtype(array.dtype), shape)
        feeds[placeholder] = array
        return placeholder

    def gradient(y, x):
        (found,) = tf.gradients(y, x)
        return tf.zeros_like(x) if found is None else tf.convert_to_tensor(found)

    scope = {"tf": tf, "np": np, "sample": sample, "feed": feed, "gradient": gradient}
    scope["variable"] = tf.Variable
    config = None if tf is graphc else exclusions.plain_config(tf)
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        session.symbolic_sizes = program.way in ("symbolic", "mixed")
        try:
            exec(program.source(), scope)
            outcome.shapes = {
                x: scope[x].shape for x in program.values if x in scope and x != program.update
            }
            if variables := tf.global_variables():
                session.run(tf.variables_initializer(variables))
            fetches = [scope[x] for x in program.fetches]
            outcome.runs.append(session.run(fetches, feeds))
            for _ in range(UPDATE_COUNT if program.update else 0):
                session.run(scope[program.update], feeds)
                outcome.runs.append(session.run(fetches, feeds))
        except Exception as error:
            outcome.error = error
    return outcome


def interpreting():
    return mock.patch.object(compiler, "compile_function", Interpreted)


def describe(error):
    # TensorFlow's message may follow a traceback of where the op was made.
    message = str(error).split("Original stack trace")[0].split("\nNode: ")[-1].strip()
    return f"{type(error).__name__}: {message[:300]}" if error else "no error"


def error_kind(error):
    return SAME_KIND.get(type(error).__name__, type(error).__name__)


def value_difference(got, want, value, epsilon, scale):
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    if want.dtype.kind in "biu":
        same = got == want
    else:
        got, want = widened(got), widened(want)
        tolerance = 0 if value.exact else min(300 * epsilon, 0.1) * max(scale, magnitude(want))
        same = np.isclose(got, want, 0, tolerance, equal_nan=True)
        if value.array is None:
            # Whether a gradient meets zero times infinity depends on how it is written.
            same |= ~np.isfinite(want)
    if same.all():
        return None
    return f"has {got[~same][:4]} for {want[~same][:4]} in {(~same).sum()} of {same.size} places"


def shape_difference(got, shapes, value, program):
    want = shapes[value.name]
    # Eager loops over no elements lose their elements' shape.
    if (
        value.array is not None
        and value.array.size
        and not got.is_compatible_with(value.array.shape)
    ):
        return f"has the false static shape {got}"
    if exclusions.has_incidental_shape(value, program):
        return None
    # A gradient has its input's static shape. TensorFlow's may also show what later ops demanded.
    if value.is_gradient:
        want = shapes[names_in(value.source)[1]]
    if want.ndims is not None and (
        got.ndims is None
        or any(
            x is None and y is not None for x, y in zip(got.as_list(), want.as_list(), strict=False)
        )
    ):
        return f"has the static shape {got}, where TensorFlow knows {want}"
    return None


def compare(program, got, want):
    if got.error and not isinstance(got.error, DELIBERATE_ERRORS):
        return f"graphc: {describe(got.error)}"
    if got.error or want.error:
        if error_kind(got.error) == error_kind(want.error):
            return None
        return f"graphc: {describe(got.error)}\nexpected: {describe(want.error)}"
    for name in want.shapes:
        if found := shape_difference(got.shapes[name], want.shapes, program.values[name], program):
            return f"{name} {found}"
    # Errors in a gradient reach what is computed from it, which is a later gradient or an update.
    gradient_scale = 1
    for index, results in enumerate(zip(got.runs, want.runs, strict=True)):
        for name, ours, theirs in zip(program.fetches, *results, strict=True):
            value = program.values[name]
            sources = [value, program.values[program.update]] if index else [value]
            scale = max(x.scale for x in sources)
            if value.is_gradient or index:
                gradient_scale = max(gradient_scale, magnitude(np.asarray(theirs)))
                scale *= max(gradient_scale, max(x.terms for x in sources) ** 0.5 / 10)
            epsilon = max(x.epsilon for x in sources)
            if not got.shapes[name].is_compatible_with(np.shape(ours)):
                return f"{name} has the false static shape {got.shapes[name]}"
            if found := value_difference(ours, theirs, value, epsilon, scale):
                return f"{name} {found} (run {index})"
    return None


def difference(program, announce=lambda side: None):
    announce("TensorFlow")
    want = run(tensorflow(), program)
    announce("graphc")
    if want.error and exclusions.is_beyond_tensorflow(want.error, program):
        with interpreting():  # The next best judge, at least of the compiler.
            want = run(graphc, program)
    got = run(graphc, program)
    with np.errstate(all="ignore"):
        return compare(program, got, want)


def report(program, announce=lambda side: None):
    """None if the two sides agree, or else a short program on which they differ."""
    if not (found := difference(program, announce)):
        return None
    for name, value in program.values.items():
        is_loss = value.source.startswith("tf.cast(tf.reduce_sum(")
        if names_in(value.source) and name != program.update and not is_loss:
            shorter = dataclasses.replace(program, fetches=[name], update=None)
            if found_in_shorter := difference(shorter, announce):
                program, found = shorter, found_in_shorter
                break
    with interpreting():
        if not difference(program, announce):
            found += "\nThe interpreter is right, so the fault is in the compiler."
    return f"{program}\n{found}"
