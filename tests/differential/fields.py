"""Draws the arguments of one step, so that they suit its operand."""

import math
import re

import numpy as np

from tests.differential.steps import ANY

LARGEST_FACTORED = 131


def choose(random, source):
    return re.sub(r"<([^<>]*\|[^<>]*)>", lambda m: random.choice(m[1].split("|")), source)


class Fields:
    """With `spoil`, some sizes, axes, indices and dtypes are drawn wrong on purpose."""

    def __init__(self, writer, operand, accepts, spoil):
        self.writer, self.random = writer, writer.random
        self.operand, self.accepts = operand, accepts
        # One kind of mistake at a time, since either side may notice either kind first.
        self.spoil_dtypes = spoil and self.random.random() < 0.15
        self.spoil = spoil and not self.spoil_dtypes
        self.shape, self.rank = operand.array.shape, operand.array.ndim
        self.drawn = {"x": operand.name}

    def fill(self, source):
        return re.sub(r"\$([a-z_]+\d?)", lambda m: str(self[m[1]]), choose(self.random, source))

    def __getitem__(self, name):
        if name not in self.drawn:
            self.drawn[name] = getattr(self, name.rstrip("0123456789"))()
        return self.drawn[name]

    def spoiled(self, number):
        if self.spoil and self.random.random() < 0.4:
            return number + self.random.choice([-9, -1, 1, 2, 9])
        return number

    def between(self, low, high):
        return self.spoiled(self.random.randint(low, max(low, high)))

    def tensor(self, shape, dtype=None):
        if self.spoil_dtypes:
            dtype = self.random.choice([dtype, "float32", "int32"])
        if self.spoil and self.random.random() < 0.1:
            shape = shape[1:]
        shape = tuple(abs(self.spoiled(size)) for size in shape)
        return self.writer.tensor(shape, dtype or self.operand.dtype, self.accepts).name

    def integers(self, shape, limit):
        values = [self.random.randrange(max(limit, 1)) for _ in range(math.prod(shape))]
        if values:
            values[-1] = self.spoiled(values[-1])
        return np.array(values, "int32").reshape(shape)

    def given(self, array):
        return self.writer.literal(array).name

    # Attributes

    def flag(self):
        return self.random.random() < 0.5

    def dtype(self):
        return self.random.choice(ANY)

    def axis(self):
        return self.between(-self.rank, self.rank - 1)

    def new_axis(self):
        return self.random.choice([-1, self.between(0, self.rank)])

    def axes(self):
        axes = self.random.sample(range(self.rank), self.random.randint(0, self.rank))
        return self.random.choice([None, -1, *[[self.spoiled(x) for x in axes]] * 3])

    def length(self):
        return self.shape[self["axis"]]

    def k(self):
        return self.between(0, self.shape[-1])

    def permutation(self):
        return [self.spoiled(x) for x in self.random.sample(range(self.rank), self.rank)]

    def reshaped(self):
        sizes = self.random.sample(self.shape, self.rank)
        cut = self.random.randint(0, self.rank)
        sizes = [*sizes[:cut], math.prod(sizes[cut:])]
        if self.flag():
            sizes[self.random.randrange(len(sizes))] = -1
        return [self.spoiled(x) for x in sizes]

    def multiples(self):
        return [self.spoiled(self.random.choice([1, 1, 1, 2, 2, 3, 0])) for _ in self.shape]

    def larger(self):
        return [2] * self.flag() + [self.spoiled(3 if x == 1 else x) for x in self.shape]

    def paddings(self):
        return [[self.between(0, 2), self.between(0, 1)] for _ in self.shape]

    def mirrored(self):
        return [[self.between(0, min(x - 1, 3)) for _ in range(2)] for x in self.shape]

    def slices(self):
        parts = [self.one_slice(size) for size in self.shape[: self.random.randint(1, 5)]]
        if self.flag():
            parts.insert(self.random.randint(0, len(parts)), self.random.choice(["None", "..."]))
        return ", ".join(parts) or "..."

    def one_slice(self, size):
        if size and self.random.random() < 0.25:
            index = self.between(-size, size - 1)
            return self.given(np.int32(index)) if self.flag() else str(index)
        start, stop = (
            self.random.choice(["", "", self.random.randint(-size - 1, size + 1)]) for _ in range(2)
        )
        return f"{start}:{stop}:{self.spoiled(self.random.choice([1, 1, 1, 2, 3, -1, -2]))}"

    def box(self):
        starts = [self.between(0, size // 2) for size in self.shape]
        sizes = [self.between(-1, size - x) for size, x in zip(self.shape, starts, strict=True)]
        return f"{self.given(np.int32(starts)) if self.flag() else starts}, {sizes}"

    def parts(self):
        first = self.between(0, self.length())
        return self.random.choice([1, 2, 3, [first, -1], [first, self.length() - first]])

    def padding(self):
        return repr(self.random.choice(["SAME", "VALID"]))

    def window(self):
        return [1, *(self.between(1, min(x, 3)) for x in self.shape[1:-1]), 1]

    def outputs(self):
        return self.writer.size()

    def upsampled(self):
        batch, height, width, _ = self.shape
        return [batch, self.spoiled(2 * height), 2 * width - self.flag(), self["outputs"]]

    def scattered(self):
        return [self.spoiled(4), *self.shape[1:]]

    # Tensors of the operand's type

    def same(self):
        return self.tensor(self.shape)

    def broadcast(self):
        sizes = [self.random.choice([x, x, 1] if x != 1 else [1, 3]) for x in self.shape]
        return self.tensor(sizes[self.random.choice([0, 0, 1, self.rank]) :])

    def positive(self):
        return self.given((self.integers(self.shape[-1:], 3) + 1).astype(self.operand.array.dtype))

    def joinable(self):
        sizes = list(self.shape)
        sizes[self["axis"]] = self.random.randint(0, 3)
        return self.tensor(sizes)

    def right(self):
        return self.tensor([*self.shape[:-2] * self.flag(), self.shape[-1], self.outputs()])

    def left(self):
        return self.tensor([*self.shape[:-2] * self.flag(), self.outputs(), self.shape[-2]])

    def weights(self):
        return self.tensor([self.shape[-1], self["outputs"]])

    def bias(self):
        return self.tensor([self["outputs"]])

    def channels(self):
        return self.tensor(self.shape[-1:])

    def filter(self):
        return self.tensor([*self.window()[1:-1], self.shape[-1], self["outputs"]])

    def einsum(self):
        sizes = dict(zip("abcde", self.shape, strict=False))
        first = "".join(sizes)
        sizes["z"] = self.outputs()
        second = "".join(
            self.random.sample(list(sizes), self.random.randint(1, min(3, len(sizes))))
        )
        letters = sorted({*first, *second})
        result = "".join(self.random.sample(letters, self.random.randint(0, min(4, len(letters)))))
        other = self.tensor([sizes[x] for x in second])
        return f"'{first},{second}->{result}', {self['x']}, {other}"

    def definite(self):
        """A well-conditioned symmetric matrix with distinct eigenvalues."""
        x, (rows, columns) = f"tf.tanh({self['x']})", self.shape[-2:]
        if rows > LARGEST_FACTORED:
            raise IndexError(rows)
        diagonal = f"np.diag(np.linspace(1, 2, {rows})).astype('{self.operand.dtype}')"
        return f"tf.matmul({x}, {x}, transpose_b=True) / {4 * rows**2 * columns + 1} + {diagonal}"

    # Other tensors

    def floats(self):
        return self.tensor(self.shape, "float32")

    def table(self):
        return self.tensor([5, self.outputs()], "float32")

    def mask(self):
        return self.tensor(self.shape, "bool")

    def row_mask(self):
        return self.tensor(self.shape[:1], "bool")

    def predicate(self):
        return self.given(np.bool_(self.flag()))

    def count(self):
        return self.given(np.int32(self.random.randint(0, 4)))

    def indices(self):
        # TensorFlow skips its check of the indices when the result is empty.
        shape = self.random.choice([(), (0,), (1,), (5,), (2, 3)]) if self.length() else (0,)
        return self.given(self.integers(shape, self.length()))

    def batch_indices(self):
        return self.given(self.integers((self.shape[0], min(3, self.shape[1])), self.shape[1]))

    def coordinates(self):
        count, depth = self.random.randint(0, 5), self.random.randint(1, self.rank)
        return self.given(np.stack([self.integers((count,), x) for x in self.shape[:depth]], -1))

    def repeats(self):
        return self.given(self.integers((self.length(),), 3))

    def segments(self):
        return self.given(self.integers(self.shape[:1], 4))

    def sorted_segments(self):
        return self.given(np.sort(self.integers(self.shape[:1], 4)))

    def row_order(self):
        return self.given(np.int32(self.random.sample(range(self.shape[0]), self.shape[0])))

    def lengths(self):
        return self.given(self.integers(self.shape[:1], self.shape[1] + 1))

    def labels(self):
        return self.given(self.integers(self.shape[:-1], self.shape[-1]))
