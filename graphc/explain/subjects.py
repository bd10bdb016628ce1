"""What is being inspected: one IR function, from a graph or from text, with arrays to run it on."""

from __future__ import annotations

import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphc import ir, probes, trail
from graphc.graph import errors, listing, recompiles
from graphc.graph.feeds import as_feed
from graphc.graph.lowering import NeedsValueError
from graphc.graph.step import Step
from graphc.graph.tensor import Tensor
from graphc.ir import Size, Symbol, sizes
from graphc.passes.ungroup import ungroup
from graphc.probes.direct import as_arguments, copy_of, run_compiled
from graphc.probes.profiles import Profile
from graphc.probes.timed import Timed, repeated

Declared = Sequence[int | str | None]


@dataclass
class Subject:
    title: str
    function: ir.Function
    # An array for each parameter. It warns if it has to make some up.
    arguments: Callable[[], Sequence[Any]]
    threads: int = 0
    # The graph's text. Text that is parsed has none, and its origins need not be true.
    graph: str | None = None

    def fresh(self) -> ir.Function:
        """A copy for passes to work on."""
        return copy_of(self.function)

    def compile(self) -> Callable[..., list[Any]]:
        """A function from an array for each parameter to the results, updated parameters last."""
        function = self.function
        with trail.compilation(self.title):
            code = probes.compile_function(self.fresh(), len(function.parameters), self.threads)
        return lambda *arrays: run_compiled(
            code, function.updated, as_arguments(function, arrays), _as_error
        )

    def profile(self, runs: int | None = None) -> Profile:
        """Runs on copies of the variables, so the session's own do not change."""
        feeds = dict(enumerate(as_arguments(self.function, self.arguments())))
        timed = Timed(self.fresh(), self.threads, list(feeds), [], _as_error)
        return repeated(lambda profile: timed.run(feeds, profile), self.threads, runs)


def of_step(
    step: Step,
    inputs: Sequence[Tensor],
    samples: Mapping[Tensor, Any],
    shapes: Mapping[Tensor, Declared],
) -> Subject:
    """Inputs without a sample take their `shapes`, or their static ones. An unknown size is 1."""
    symbols: dict[str, Symbol] = {}
    feeds = {x: as_feed(x, sample) for x, sample in samples.items()}
    types = {
        x: ir.TensorType(
            x.dtype.numpy, feeds[x].shape if x in feeds else _shape(x, shapes.get(x), symbols)
        )
        for x in inputs
    }
    guessed = [x for x in inputs if x not in feeds and _is_open(shapes.get(x, x.shape.sizes))]
    if guessed:
        listed = ", ".join(
            f"{x.name} as {types[x] if types[x].shape else 'a scalar'}" for x in guessed
        )
        warnings.warn(f"some sizes are not declared, so taking {listed}", stacklevel=3)
    constants: dict[Tensor, ir.Array] = {}
    while True:
        try:
            lowered = step.lower(types, constants)
            break
        except NeedsValueError as need:
            if need.tensor not in types or need.tensor not in feeds:
                remedy = "give a sample of it" if need.tensor in types else "make it an input"
                raise ValueError(
                    f"there is no one function to show, because its ranks depend on the value of "
                    f"{need.tensor.name}: {remedy}"
                ) from None
            constants[need.tensor] = feeds[need.tensor]
            del types[need.tensor]

    def arguments() -> list[Any]:
        invented = made_up({x.name: type for x, type in types.items() if x not in feeds})
        fed = [feeds[x] if x in feeds else invented[x.name] for x in types]
        return [*fed, *map(step.store.get, lowered.state)]

    title, graph = recompiles.title(step.plan), listing.to_text(step.plan)
    return Subject(title, lowered.function, arguments, step.settings.threads, graph)


def _is_open(shape: Sequence[object] | None) -> bool:
    return shape is None or None in shape


def _shape(x: Tensor, given: Declared | None, symbols: dict[str, Symbol]) -> ir.Shape:
    if given is None:
        return tuple(1 if n is None else n for n in x.shape.sizes or ())
    known = [n if isinstance(n, int) else None for n in given]
    if not x.shape.is_compatible_with(known):
        raise ValueError(f"{x.name} has shape {x.shape}, so it cannot have shape {list(given)}")
    return tuple(
        n
        if n is not None
        else 1
        if name is None
        else symbols.setdefault(str(name), Symbol(str(name)))
        for n, name in zip(x.shape.merge_with(known).as_list(), given, strict=True)
    )


def made_up(types: Mapping[str, ir.TensorType]) -> dict[str, ir.Array]:
    """Values that few ops refuse: floats between 0 and 1, indices of 0, and counts of 1."""
    random, arrays = np.random.default_rng(0), {}
    for name, type in types.items():
        ones: dict[Symbol, Size] = dict.fromkeys(sizes.symbols_in(type.shape), 1)
        shape = sizes.substitute(type.shape, ones)
        if type.dtype in ir.INEXACT:
            arrays[name] = np.asarray(random.uniform(0.1, 0.9, shape)).astype(type.dtype)
        else:
            arrays[name] = np.full(shape, b"" if type.dtype == ir.STRING else not shape, type.dtype)
    if arrays:
        listed = ", ".join(f"{name} {list(x.shape)}" for name, x in arrays.items())
        warnings.warn(f"no sample inputs were given, so making up {listed}", stacklevel=4)
    return arrays


def parse_file(path: str | os.PathLike[str]) -> ir.Function:
    """IR text from a file. Its host calls parse, but the Python behind them is not there to run."""

    def absent(*operands: ir.Array) -> Sequence[Any]:
        raise NotImplementedError(f"{path} calls Python, which IR text does not hold")

    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
        return ir.parse(text, dict.fromkeys(re.findall(r"@([\w.]+)", text), absent))
    except (ir.InvalidIRError, UnicodeDecodeError) as error:
        raise ValueError(f"{path}: {str(error).splitlines()[0]}") from None


def of_function(
    title: str, function: ir.Function, samples: Mapping[str, Any], threads: int = 0
) -> Subject:
    """`samples` are by parameter name, or are `arr_0` and so on as `np.savez` names them."""
    ir.erase_custom_derivatives(function)
    ungroup(function)
    counts = Counter(x.name for x in function.parameters)
    keys = [
        x.name if x.name and counts[x.name] == 1 and f"arr_{at}" not in samples else f"arr_{at}"
        for at, x in enumerate(function.parameters)
    ]
    for name in samples.keys() - keys:
        raise ValueError(f"{title} has no parameter named {name!r}")

    def arguments() -> list[Any]:
        types = zip(keys, function.parameters, strict=True)
        arrays = {**samples, **made_up({key: x.type for key, x in types if key not in samples})}
        return [arrays[key] for key in keys]

    return Subject(title, function, arguments, threads)


def _as_error(failure: ir.CheckError) -> Exception:
    return errors.from_check(failure, None)
