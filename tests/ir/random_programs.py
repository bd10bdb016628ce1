"""Seeded random programs, for comparing any way of running the IR with the interpreter.

    function, arguments = random_program(seed)
    assert_close(run(function, arguments), ir.interpret(function, *arguments))

A program grows step by step (`random_steps`). A step is dropped if its result depends too much on
rounding (`tameness`), so a difference that `assert_close` finds is a fault.
"""

import math
import random

import numpy as np

from graphc import ir
from graphc.ir import sizes
from tests.ir import random_steps
from tests.ir.random_steps import HOST_FUNCTIONS, STEPS, sample
from tests.ir.tameness import MAX_ELEMENTS, Referee, Untame, assert_close

__all__ = ["HOST_FUNCTIONS", "assert_close", "random_program"]

SMALL_SIZES = [1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 11, 12, 13]
AWKWARD_SIZES = [15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65]
LARGE_SIZES = [100, 127, 128, 129, 200, 256, 257, 384, 511, 1000, 1031, 4099, 70001]
MAX_NODES = 60


def random_program(seed):
    """A valid function of about 5 to 40 nodes, and an array for each of its parameters."""
    return Generator(seed).program()


class Generator:
    DTYPES = (ir.BOOL, ir.I8, ir.I16, ir.I32, ir.I64, ir.U8, ir.U16, ir.U32, ir.U64)
    DTYPES += (ir.F16, ir.BF16, ir.F32, ir.F64)

    def __init__(self, seed):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.choice = self.random.choice
        self.is_large, self.is_symbolic = self.chance(0.1), self.chance(0.4)
        self.has_zeros = self.chance(0.08)
        self.function = ir.Function()
        self.arguments = {}
        self.symbols = {}
        self.pool = []
        self.referee = Referee()
        self.depth = 0

    def program(self):
        function, target = self.function, self.random.randint(5, 36)
        self.pool.append(self.first_parameter())
        for _ in range(200):
            if len(list(function.walk())) < target:
                x = self.pool[-1] if self.chance(0.7) else self.choice(self.pool)
                self.attempt(lambda x=x: self.step(x))
        used = {x for node in function.nodes for x in node.inputs}
        results = [x for x in self.pool if x not in used or self.chance(0.08)]
        if self.chance(0.15):
            odd = [self.choice(function.parameters), self.constant(self.dtype(), [3]), *results[:1]]
            results.append(self.choice(odd))
        updates = self.updates() if self.chance(0.35) else {}
        function.results = self.shuffled(results) + list(updates.values())
        function.updated = list(updates)
        return function, [self.arguments[x] for x in function.parameters]

    def first_parameter(self):
        while True:
            rank = self.choice([1, 2, 2, 2, 3, 3, 4] + [0] * (not self.is_large))
            extents = [self.extent() for _ in range(rank)]
            if self.is_large * 60_000 <= math.prod(extents) <= (1e6 if self.is_large else 2e4):
                return self.parameter(self.dtype(), list(map(self.size, extents)))

    def updates(self):
        """New values for some parameters, by position. Others may read the old ones later."""
        updates = {}
        for position, x in self.shuffled(enumerate(self.function.parameters))[:3]:
            kinds = [
                lambda x=x: self.chain(x, keeps_type=True),
                lambda x=x: self.tensor(x.dtype, x.shape),
                lambda x=x: ir.select(self.broadcastable(x, ir.BOOL), x, self.broadcastable(x)),
            ]
            if x.type.is_static and (new := self.attempt(self.choice(kinds))) is not None:
                updates[position] = new
        return updates

    def attempt(self, build):
        """Add the nodes that `build` makes to the program, if they are tame."""
        function, region = self.function, ir.Region()
        count, symbols = len(function.parameters), dict(self.symbols)
        try:
            with ir.building(region):
                region.results = [build()]
            ir.erase_custom_derivatives(region)
            if len([*function.walk(), *region.walk()]) > MAX_NODES or region.results[0].rank > 5:
                raise Untame
            self.scale_down(region, *self.referee.judge(region))
        except Untame:
            del function.parameters[count:]
            self.symbols = symbols
            return None
        function.nodes += region.nodes
        self.pool += [x for x in region.results if x not in self.pool]
        return region.results[0]

    def scale_down(self, region, array):
        peak = np.abs(array.astype(np.float64)).max(initial=0)
        if array.dtype in ir.FLOATS and peak > 16:
            scaling = ir.Region()
            with ir.building(scaling):
                scaling.results = [region.results[0] * 2.0 ** (2 - math.frexp(peak)[1])]
            self.referee.judge(scaling)
            region.nodes += scaling.nodes
            region.results = scaling.results

    def step(self, x, keeps_type=False):
        options = [
            step
            for step in STEPS
            if step.accepts(x) and step.keeps_type >= keeps_type and self.depth + step.nests <= 2
        ]
        (step,) = self.random.choices(options, [step.weight for step in options])
        self.depth += 1
        try:
            return step(self, x)
        finally:
            self.depth -= 1

    def chain(self, x, keeps_type=False):
        for _ in range(self.choice([1, 1, 2, 3])):
            x = self.step(x, keeps_type)
        return x

    def chance(self, probability):
        return self.random.random() < probability

    def shuffled(self, items):
        items = list(items)
        self.random.shuffle(items)
        return items

    def dtype(self):
        return ir.F32 if self.chance(0.6) else self.choice([*self.DTYPES, ir.F64, ir.F64, ir.I32])

    def combiner(self, x):
        return self.choice(random_steps.combiners(x.dtype))

    def axis(self, x):
        return self.random.randrange(x.rank)

    def axes(self, x):
        return sorted(self.shuffled(range(x.rank))[: 1 + self.axis(x) * self.chance(0.5)])

    def trips(self):
        count = self.choice([0, 1, 2, 3, 3, 4])
        return count if self.chance(0.5) else self.parameter(ir.I32, [], np.int32(count))

    def extent(self):
        if self.has_zeros and self.chance(0.25):
            return 0
        if self.is_large and self.chance(0.5):
            return self.choice(LARGE_SIZES)
        return self.choice(AWKWARD_SIZES if self.chance(0.4) else SMALL_SIZES)

    def size(self, extent=None):
        extent = self.extent() if extent is None else extent
        if not (self.is_symbolic and self.chance(0.5)):
            return extent
        known = [symbol for symbol, value in self.symbols.items() if value == extent]
        if known:
            return known[0]
        symbol = self.symbol(extent)
        if self.pool:  # It may end up in no other parameter's shape.
            self.parameter(ir.BOOL, [symbol])
        return symbol

    def symbol(self, extent):
        symbol = ir.Symbol()
        self.symbols[symbol] = extent
        return symbol

    def actual(self, size):
        return sizes.substitute(size, self.symbols)

    def is_feedable(self, shape):
        return all(isinstance(size, int) or size in self.symbols for size in shape)

    def sample(self, dtype, shape):
        extents = self.actual(tuple(shape))
        if math.prod(extents) > MAX_ELEMENTS:
            raise Untame
        return sample(self.rng, dtype, extents)

    def constant(self, dtype, shape):
        return ir.constant(self.sample(dtype, shape))

    def parameter(self, dtype, shape, array=None):
        x = ir.Value(ir.TensorType(dtype, tuple(shape)))
        self.arguments[x] = self.sample(dtype, shape) if array is None else np.asarray(array)
        self.function.parameters.append(x)
        self.referee.feed(x, self.arguments[x])
        return x

    def tensor(self, dtype, shape):
        """An earlier value of this type, a constant, a new parameter, or a broadcast of one."""
        type = ir.TensorType(dtype, tuple(shape))
        earlier = [x for x in self.function.parameters + self.pool if x.type == type]
        if earlier and self.chance(0.7):
            return self.choice(earlier)
        if type.is_static and self.chance(0.35):
            return self.constant(dtype, shape)
        feedable = [size if self.is_feedable([size]) else 1 for size in shape]
        return ir.broadcast_to(self.parameter(dtype, feedable), shape)

    def broadcastable(self, x, dtype=None):
        shape = x.shape
        if self.chance(0.4):
            shape = [self.choice([1, size, size]) for size in shape[self.choice([0, 0, 1, 9]) :]]
        return self.tensor(x.dtype if dtype is None else dtype, shape)

    def indices(self, dtype, shape, limit):
        extents = self.sample(ir.BOOL, shape).shape
        limit = self.actual(limit) if self.is_feedable([limit]) else 8
        array = np.asarray(self.rng.integers(-1, limit + 1, extents)).astype(dtype)
        if extents == tuple(shape) and self.chance(0.3):
            return ir.constant(array)
        return self.parameter(dtype, shape, array)
