"""Writes a random program as Python source.

Each step is tried in eager TensorFlow as it is written, so later steps know their operands' values.
"""

import dataclasses
import math
import random
import re

import numpy as np

from tests.differential import exclusions
from tests.differential.fields import Fields, choose
from tests.differential.steps import ANY, STEPS, UPDATES, WIDE, WRAPPERS, Kind
from tests.oracle import tensorflow

WAYS = ("constant", "fed", "unsized", "symbolic", "mixed", "shapeless")
EPSILONS = {"bfloat16": 2**-8, "float16": 2**-10, "float32": 2**-23, "complex64": 2**-23}
# TensorFlow computes some float64 constants in float32.
LEAST_EPSILON = 2**-36
LARGEST_OPERAND = 200
MOST_ELEMENTS = 600_000
MOST_PRODUCTS = 10**8
# A program takes its sizes from one of these. The large ones straddle vectors, tiles and threads.
SIZES = [
    *[(1, 2, 3, 4, 5, 7)] * 4,
    (0, 1, 2, 3),
    (1, 3, 8, 16, 17),
    (2, 7, 15, 24, 32, 49),
    (1, 5, 33, 64, 131, 300),
    (3, 10, 257, 520, 1100, 5000),
]


def sample(seed, dtype, shape):
    """Small integers or quarters, whose sums and products are exact."""
    dtype = np.dtype(tensorflow().as_dtype(dtype).as_numpy_dtype)
    real, imaginary = np.random.default_rng(seed).integers(-8, 9, (2, *shape))
    values = {"b": real > 0, "u": abs(real), "i": real, "c": (real + 1j * imaginary) / 4}
    return np.asarray(values.get(dtype.kind, real / 4)).astype(dtype)


def widened(array):
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def magnitude(array):
    sizes = np.abs(widened(array))
    return float(sizes[np.isfinite(sizes)].max(initial=1))


def names_in(source):
    return re.findall(r"\bx\d+\b", source)


@dataclasses.dataclass
class Value:
    name: str
    source: str
    # Gradients, updates and steps that fail have no array.
    array: np.ndarray | None = None
    exact: bool = False
    # The coarsest precision, the largest number and the most elements on the way to this value.
    epsilon: float = LEAST_EPSILON
    scale: float = 1.0
    terms: int = 1

    @property
    def dtype(self):
        return self.array.dtype.name

    @property
    def is_finite(self):
        return bool(np.isfinite(widened(self.array)).all())

    @property
    def is_gradient(self):
        return self.source.startswith("gradient(")


@dataclasses.dataclass
class Program:
    way: str
    values: dict[str, Value]
    fetches: list[str]
    update: str | None = None

    def source(self):
        """The lines that the fetches and the update need."""
        needed, lines = {*self.fetches, self.update}, []
        for value in reversed(self.values.values()):
            if value.name in needed:
                needed.update(names_in(value.source))
                lines.append(f"{value.name} = {value.source}")
        return "\n".join(reversed(lines))

    def __str__(self):
        return f"{self.source()}\n# way={self.way} fetches={self.fetches} update={self.update}"


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.values = {}
        self.order = self.random.choice([0, 0, 0, 1, 1, 2])
        self.trains = self.random.random() < 0.15
        self.differentiates = self.order > 0 or self.trains
        self.sizes = self.random.choice(SIZES)
        tf = tensorflow()
        self.scope = {"tf": tf, "np": np, "sample": sample}
        self.scope |= dict.fromkeys(["feed", "variable"], tf.constant)

    def size(self):
        return self.random.choice(self.sizes)

    def evaluate(self, source):
        from tensorflow.python.eager import context

        with context.eager_mode():
            tensor = eval(source, self.scope)
            return tensor, np.asarray(tensor.numpy())

    def add(self, source, tensor=None, array=None, exact=False):
        value = Value(f"x{len(self.values)}", source, array, exact)
        operands = [self.values[x] for x in names_in(source)]
        value.epsilon = max([value.epsilon, *(x.epsilon for x in operands)])
        value.scale = max([value.scale, *(x.scale for x in operands)])
        value.terms = max([value.terms, *(x.terms for x in operands)])
        if array is not None:
            value.terms = max(value.terms, array.size)
            value.epsilon = max(value.epsilon, EPSILONS.get(value.dtype, 0))
            value.scale = max(value.scale, magnitude(array))
        self.values[value.name], self.scope[value.name] = value, tensor
        return value

    def literal(self, array):
        array = np.asarray(array)
        source = f"feed(np.array({array.ravel().tolist()}, '{array.dtype}').reshape({array.shape}))"
        return self.add(source, *self.evaluate(source), exact=True)

    def new_input(self, shape, dtype, may_vary):
        if math.prod(shape) > MOST_ELEMENTS:
            raise IndexError(shape)
        varies = may_vary and self.trains and dtype in WIDE and self.random.random() < 0.6
        array = f"sample({self.random.randrange(1000)}, '{dtype}', {shape})"
        source = f"{'variable' if varies else 'feed'}({array})"
        return self.add(source, *self.evaluate(source), exact=not varies)

    def tensor(self, shape, dtype, step):
        found = [x for x in self.operands(step) if (x.array.shape, x.dtype) == (shape, dtype)]
        if found and self.random.random() < 0.6:
            return self.random.choice(found)
        return self.new_input(shape, dtype, not self.needs_exact(step))

    def needs_exact(self, step):
        return step.kind in (Kind.JUMPS, Kind.SINGULAR) or (
            step.kind is Kind.KINKED and self.differentiates
        )

    def suits(self, value, step):
        return (
            (value.exact or not self.needs_exact(step))
            and (step.kind is Kind.MOVES or value.scale <= LARGEST_OPERAND)
            and (step.takes_nan or value.is_finite)
        )

    def operands(self, step):
        return [x for x in self.values.values() if x.dtype in ANY and self.suits(x, step)]

    def step_and_operand(self):
        """Mostly a recent value and a step that takes it, so that programs are deep."""
        results = [x for x in self.values.values() if names_in(x.source)]
        if results and self.random.random() < 0.85:
            operand = self.random.choice(results[-3:])
            for step in self.random.sample(STEPS, len(STEPS)):
                fits = operand.dtype in step.dtypes and operand.array.ndim in step.ranks
                if fits and self.suits(operand, step):
                    return step, operand
        step = self.random.choice(STEPS)
        common = [x for x in step.dtypes if x in WIDE]
        prefers_common = common and (self.differentiates or self.random.random() < 0.3)
        dtype = self.random.choice(common if prefers_common else step.dtypes)
        rank = self.random.choice([*step.ranks, *step.ranks[:4], *step.ranks[1:3]])
        shape = [self.size() for _ in range(rank)]
        while math.prod(shape) > MOST_ELEMENTS // 4:
            shape[self.random.randrange(rank)] = 3
        return step, self.new_input(tuple(shape), dtype, not self.needs_exact(step))

    def try_step(self, spoil=False):
        """Whether it added a step, which with `spoil` is one that TensorFlow refuses."""
        step, operand = self.step_and_operand()
        fields = Fields(self, operand, step, spoil)
        template = choose(self.random, step.source)
        try:
            source = fields.fill(template)
        except (IndexError, ValueError):  # A spoiled axis names no size, or a tensor is too large.
            return False
        if self.is_too_slow(source) or exclusions.is_excluded(source, self):
            return False
        try:
            tensor, array = self.evaluate(source)
        except Exception as error:
            return spoil and not exclusions.is_unsupported(error) and bool(self.add(source))
        if exclusions.is_excluded_result(source, array):
            return False
        if spoil or array.size > MOST_ELEMENTS or array.ndim > 5:
            return False
        if self.differentiates and not np.isfinite(widened(array)).all():
            return False
        if "lambda" not in source and self.random.random() < 0.06:
            inner = re.sub(rf"\b{operand.name}\b", "v", source)
            wrapper = self.random.choice(WRAPPERS).format(step=inner, dtype=array.dtype.name)
            try:
                source = fields.fill(wrapper)
                tensor, array = self.evaluate(source)
            except Exception:  # The other operand is invalid here, or gives another shape.
                return False
        self.add(source, tensor, array, self.is_exact(step, source, array))
        return True

    def is_too_slow(self, source):
        arrays = [self.values[x].array for x in names_in(source)]
        longest = max(max(x.shape, default=1) for x in arrays)
        is_quadratic = re.search("matmul|einsum|tensordot|conv|diag", source)
        return is_quadratic and max(x.size for x in arrays) * longest > MOST_PRODUCTS

    def is_exact(self, step, source, array):
        if array.dtype.kind in "biu":
            return True
        if not all(self.values[x].exact for x in names_in(source)):
            return False
        if step.kind is Kind.ADDS:
            grid = 4 if array.dtype.itemsize == 2 else 256
            scaled = widened(array) * grid
            return bool(np.all(scaled == np.round(scaled))) and magnitude(array) <= 4 * grid
        return step.kind not in (Kind.SMOOTH, Kind.SINGULAR)

    def loss(self, values, function="sin"):
        terms = [f"tf.cast(tf.reduce_sum(tf.{function}({x.name})), tf.float64)" for x in values]
        return self.add(" + ".join(terms))

    def write(self):
        wanted = self.random.randint(3, 15)
        while wanted:
            wanted -= self.try_step()
        results = [x for x in self.values.values() if names_in(x.source)]
        used = {name for x in results for name in names_in(x.source)}
        fetches = [x for x in results if x.name not in used or self.random.random() < 0.15]
        update = None
        if self.differentiates:
            gradients, update = self.differentiate(results)
            fetches += gradients
        elif self.random.random() < 0.35 and any(self.try_step(spoil=True) for _ in range(20)):
            fetches = [list(self.values.values())[-1]]
        return Program(self.random.choice(WAYS), self.values, [x.name for x in fetches], update)

    def differentiate(self, results):
        """The gradients and variables to fetch, and the name of the update."""
        smooth = [x for x in results if x.dtype in WIDE and x.scale <= LARGEST_OPERAND]
        if not smooth:
            return [], None
        loss = first_loss = self.loss(smooth[-2:])
        source = Program("", self.values, [loss.name]).source()
        inputs = [self.values[x] for x in re.findall(r"(x\d+) = (?:feed|variable)", source)]
        inputs = [x for x in inputs if x.dtype in WIDE]
        inputs = self.random.sample(inputs, min(3, len(inputs)))
        fetches = []
        for _ in range(self.order if inputs else 0):
            gradients = [self.add(f"gradient({loss.name}, {x.name})") for x in inputs]
            fetches += gradients
            loss = self.loss(gradients, "asinh")  # Gradients may be too large for a stable sine.
        variables = [x for x in inputs if x.source.startswith("variable")]
        if not variables:
            return fetches, None
        update = choose(self.random, self.random.choice(UPDATES))
        update = self.add(update.format(v=variables[0].name, loss=first_loss.name))
        return fetches + variables, update.name


def random_program(seed):
    with np.errstate(all="ignore"):
        return Writer(seed).write()
