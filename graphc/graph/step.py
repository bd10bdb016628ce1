"""One signature of `Session.run`, with the code compiled for it so far."""

from __future__ import annotations

import contextlib
import functools
import gc
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from graphc import ir, trail
from graphc.graph import errors, listing, recompiles
from graphc.graph.inference import symbolic_type
from graphc.graph.lowering import Lowered, NeedsValueError
from graphc.graph.placement import Placer
from graphc.graph.plan import Plan
from graphc.graph.pulls import pulls_of
from graphc.graph.step_function import lower_step
from graphc.graph.store import Store
from graphc.graph.subgraph import walk
from graphc.graph.tensor import Operation, Tensor
from graphc.graph.variant import Feeds, Variant

if TYPE_CHECKING:
    from graphc.passes.split_devices import Placement
    from graphc.probes.profiles import Profile
    from graphc.runtime.cuda.memory import DeviceArray

# Takes a feed_dict. Gives the fetched values, or NotImplemented if it cannot take these feeds.
Call = Callable[[Any], Any]

# Code is made for the very sizes that are fed, until this many sets of them have been seen:
# typically a training batch and a test set. After that, the sizes that vary are symbolic.
EXACT_VARIANTS = 2
# Feeds that decide a rank or an axis get code for each value. The oldest makes way for more.
MAX_VARIANTS = 64


@dataclass(frozen=True)
class Settings:
    """How a step is compiled. `Session` has an attribute for each, and says what it means."""

    threads: int = 0
    symbolic_sizes: bool = False
    placer: Placer = field(default_factory=Placer)
    precision: str = "float32"


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Compiling makes many objects that live to its end. Scanning them took a third of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Step:
    def __init__(self, plan: Plan, store: Store, settings: Settings) -> None:
        self.plan = plan
        self.store = store
        self.settings = settings
        self.uses_locking = any(
            op.type == "CountUpTo" or (op.attributes.get("use_locking") and op.type != "Assign")
            for op in walk(plan.operations)
        )
        # What a session runs first, and then feeds to another step.
        self.pulls = pulls_of(plan, store)
        self.variants: list[Variant] = []
        # The variant that ran last.
        self.recent: Variant | None = None
        self._by_value: set[Tensor] = set()
        self._shapes_seen: list[dict[Tensor, tuple[int, ...]]] = []
        self._stages: tuple[Step, Step] | None = None
        self._compiling = threading.RLock()
        # For the log: the types and constants last compiled for, and why that code was dropped.
        self._compiled_for: tuple[Mapping[Tensor, ir.TensorType], Feeds] | None = None
        self._moved: Operation | None = None

    @functools.cached_property
    def placement(self) -> Placement | None:
        """None for the CPU."""
        return self.settings.placer.place(walk(self.plan.operations))

    def translate(self, failure: ir.CheckError) -> Exception:
        op = self.plan.graph.get_operation_by_name(failure.origin.op) if failure.origin else None
        return errors.from_check(failure, op)

    def forget(self, variable: Operation) -> None:
        """Drop the code that counted on this variable's old storage, or on its having none."""
        if any(variable in v.consulted for v in self.variants):
            self._moved = variable
        self.variants = [v for v in self.variants if variable not in v.consulted]
        self.recent = None
        for stage in self._stages or ():
            stage.forget(variable)

    def close(self) -> None:
        """Variants refer back to their step, and a GPU's memory should not wait for the collector."""
        self.variants, self.recent = [], None
        for stage in self._stages or ():
            stage.close()

    def why_compile(self, variant: Variant) -> str:
        if self._compiled_for is None:
            return recompiles.first_time(variant.types)
        changes = recompiles.differences(self._compiled_for, (variant.types, variant.constants))
        if self._moved is not None:
            changes.append(f"the variable {self._moved.name} has been given new storage")
        return f"again, because {'; '.join(changes) or 'other sizes vary together'}"

    def run(
        self, feeds: Feeds, profile: Profile | None = None, out: Sequence[DeviceArray] = ()
    ) -> list[Any]:
        """With a `profile`, the CPU's kernels' times are added to it. The results fill any `out`."""
        variant = self.find(feeds) or self._compile(feeds)
        if variant is not None:
            self.recent = variant
            return variant.run(feeds, profile, out)
        assert self._stages is not None
        first, second = self._stages
        results = zip(first.plan.fetches, first.run(feeds, profile), strict=True)
        handed = {x: np.asarray(array, x.dtype.held_as) for x, array in results}
        return second.run({**feeds, **handed}, profile, out)

    def find(self, feeds: Feeds) -> Variant | None:
        return next((variant for variant in self.variants if variant.accepts(feeds)), None)

    def prepare(self, types: Mapping[Tensor, ir.TensorType]) -> Variant:
        """Compile ahead of any run. Raises `NeedsValueError` if the types alone will not do."""
        with self._compiling, _without_collections():
            self.variants = [*self.variants, variant := Variant(self, types, {})]
        return variant

    def _compile(self, feeds: Feeds) -> Variant | None:
        """A variant that takes these feeds, or None once the step has had to be split in two."""
        with self._compiling, _without_collections():
            while self._stages is None and self.find(feeds) is None:
                shapes = {x: array.shape for x, array in feeds.items() if x not in self._by_value}
                constants = {x: feeds[x] for x in self._by_value}
                try:
                    variant = Variant(self, self._types_for(shapes), constants)
                except NeedsValueError as need:
                    self._provide(need)
                else:
                    self.variants = [*self.variants[1 - MAX_VARIANTS :], variant]
                    self._compiled_for, self._moved = (variant.types, variant.constants), None
                    if shapes not in self._shapes_seen:
                        self._shapes_seen = [*self._shapes_seen[1 - MAX_VARIANTS :], shapes]
                    return variant
            return self.find(feeds)

    def _provide(self, need: NeedsValueError) -> None:
        if need.tensor in self.plan.fed:
            assert need.tensor not in self._by_value
            self._by_value.add(need.tensor)
            return
        first, second = (
            Step(plan, self.store, self.settings) for plan in self.plan.split_after(need.tensor)
        )
        second._by_value = self._by_value | ({need.tensor} if need.elements else set())
        self._stages = first, second

    def _types_for(self, shapes: Mapping[Tensor, tuple[int, ...]]) -> dict[Tensor, ir.TensorType]:
        """Sizes that have varied become symbols: one for all those that have varied together."""
        if self.settings.symbolic_sizes:
            return {x: symbolic_type(x, x.shape.with_rank(len(shapes[x])).sizes) for x in shapes}
        alike = [
            seen
            for seen in self._shapes_seen
            if seen != shapes and all(len(seen[x]) == len(shapes[x]) for x in shapes)
        ]
        # TensorFlow's gradient of a loop works out its axes from sizes, so it needs exact ones.
        is_general = len(alike) >= EXACT_VARIANTS and not self.plan.pops
        history = [shapes, *alike] if is_general else [shapes]
        symbols: dict[Sequence[int], ir.Symbol] = {}

        def size(values: Sequence[int]) -> ir.Size:
            # A size that has settled at 1 is worth code of its own: a prompt, then token by token.
            is_fixed = len(set(values)) == 1 or values[0] == values[-1] == 1
            return values[0] if is_fixed else symbols.setdefault(values, ir.Symbol("n"))

        return {
            x: ir.TensorType(
                x.dtype.held_as, tuple(map(size, zip(*(seen[x] for seen in history), strict=True)))
            )
            for x in shapes
        }

    def lower(self, types: Mapping[Tensor, ir.TensorType], constants: Feeds) -> Lowered:
        trail.reached("graph", lambda: listing.to_text(self.plan))
        lowered = lower_step(self.plan, types, constants, self.store)
        if self.settings.precision != "float32":
            from graphc import compiler

            if self.placement:
                raise NotImplementedError(
                    f"{self.settings.precision} weights are for the CPU alone"
                )
            compiler.lower_precision(lowered.function, self.settings.precision)
        return lowered
