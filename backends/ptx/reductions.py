"""Any reduction: a team of threads takes the terms of each result in turns, then folds its sums.

Threads that are neighbours should read neighbouring elements. So if the terms are adjacent in
memory, a team's members are too; if the results are, neighbours belong to different teams.
"""

from __future__ import annotations

import functools

from graphc.backends.ptx.nests import Nest, Schedule, volume_along
from graphc.backends.ptx.target import BUSY_BLOCKS, THREADS, WARP, gpu_target
from graphc.ir import Shape, Size, sizes
from graphc.ir.loops import Var
from graphc.passes.lower import arithmetic
from graphc.passes.lower.elements import Place, all_of
from graphc.passes.lower.terms import add_term, empty_total
from graphc.passes.stage import Index, Stage
from graphc.passes.tuning import nominal, power_of_two

# The vectors that a thread takes before its team gets more members, and before it gets a second block.
_TURNS, _TURNS_OF_A_SPLIT = 4, 16
# Fewer terms than this for each result are not worth a team.
_SHORT = 8


def splits_for(blocks: Size, parts: Size) -> Size:
    """How many of a reduction's `parts` get blocks of their own, if each takes `blocks`."""
    if 2 * nominal(blocks) >= BUSY_BLOCKS:
        return 1
    return sizes.maximum(sizes.minimum(parts, 2 * BUSY_BLOCKS // blocks), 1)


class Reduction(Schedule):
    name = "reduce"

    def __init__(self, stage: Stage, shape: Shape, is_alone: bool) -> None:
        """A stage that `is_alone` has a kernel to itself. Any other has just one block."""
        super().__init__(stage, shape)
        reads = [x for x in stage.reads if x.in_reduction]
        along, across = (
            volume_along(x[-1], reads) if x else 0 for x in (stage.reduced, stage.kept)
        )
        self._arrange(stage.reduced_shape, along >= across, is_alone)
        if is_alone:
            self.splits = splits_for(self.tasks, self.steps // (self.team * _TURNS_OF_A_SPLIT))
            self.tasks *= self.splits

    def _arrange(self, reduced_shape: Shape, terms_are_adjacent: bool, is_alone: bool) -> None:
        terms, count = sizes.product(reduced_shape), self.results.count
        self.is_along = terms_are_adjacent and not sizes.at_most(terms, _SHORT - 1)
        self.term_lanes = self.result_lanes = 1
        if self.is_along and nominal(terms) >= 2 * WARP:
            self.term_lanes = self.lanes_along(reduced_shape[-1])
        elif not self.is_along and nominal(count) >= 4 * THREADS:
            self.result_lanes = self.lanes_along(self.shape[-1])
        self.steps, self.vectors = terms // self.term_lanes, count // self.result_lanes
        if self.is_along:
            team = max(power_of_two(nominal(self.steps) // _TURNS, THREADS), _SHORT)
        else:
            is_crowded = not is_alone or nominal(self.vectors) >= BUSY_BLOCKS * THREADS
            team = 1 if is_crowded or sizes.at_most(terms, WARP) else THREADS // WARP
        # With few results, larger teams fill the block.
        team = max(team, THREADS // power_of_two(self.vectors, THREADS))
        self.team = power_of_two(self.steps, team)
        self.blocks = self.tasks = sizes.ceil_div(self.vectors, THREADS // self.team)

    def emit(self, nest: Nest, task: Size) -> None:
        b, teams = nest.b, THREADS // self.team
        grid = self.splits, self.blocks
        split, block = map(b.below, sizes.delinearize(task, grid), grid)
        if self.is_along:
            team, member = sizes.delinearize(b.thread, (teams, self.team))
        else:
            member, team = sizes.delinearize(b.thread, (self.team, teams))
        vector = block * teams + team
        position = b.clamped(vector, self.vectors) * self.result_lanes + b.lane(self.result_lanes)
        index = nest.index((self.results, position))
        combine = arithmetic.COMBINERS[self.stage.combine]
        totals = [empty_total(b, self.stage, self.term_lanes * self.result_lanes)]
        first, stride = split * self.team + member, self.splits * self.team
        for turn in b.loop(0, sizes.ceil_div(self.steps - first, stride), totals, name="turn"):
            step = b.below(turn * stride + first, self.steps)
            term = step * self.term_lanes + b.lane(self.term_lanes)
            totals[0] = self._accumulate(nest, totals[0], index, term)
        total = functools.reduce(combine, b.lanes(totals[0])) if self.is_along else totals[0]
        total = b.fold(total, combine, self.team, 1 if self.is_along else teams)
        with b.when(all_of([b.is_below(member, 1), b.is_below(vector, self.vectors)])):
            nest.deliver(index, total, split)

    def _accumulate(self, nest: Nest, total: Var, index: Index, term: Size) -> Var:
        elements, reduced = nest.elements(), sizes.delinearize(term, self.stage.reduced_shape)
        factors = [elements.at(*factor) for factor in self.stage.terms(index, reduced)]
        return add_term(gpu_target(), self.stage, total, factors)


class Partials(Reduction):
    """Combines what the splits of another schedule have left, and runs the stage's epilogue."""

    name = "combine"

    def __init__(self, stage: Stage, splits: Size) -> None:
        Schedule.__init__(self, stage, stage.shape)
        self._arrange((splits,), terms_are_adjacent=False, is_alone=True)

    def emit(self, nest: Nest, task: Size) -> None:
        assert nest.partials is not None
        self._source: Place = nest.partials
        nest.partials = None
        super().emit(nest, task)

    def _accumulate(self, nest: Nest, total: Var, index: Index, term: Size) -> Var:
        part = self._source.load(total.dtype, (term, *index), None)
        return arithmetic.COMBINERS[self.stage.combine](part, total)
