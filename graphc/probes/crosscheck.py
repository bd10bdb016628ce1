"""GRAPHC_CHECK=interpreter: every run is done twice, and a disagreement is cut down to a small file."""

from __future__ import annotations

import contextlib
import os
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphc import compiler, ir
from graphc.ir.host import HostFunction
from graphc.ir.interpreter import Run
from graphc.passes.remove_dead_code import remove_dead_code
from graphc.probes.agreement import difference, noisy_results
from graphc.probes.direct import as_arguments, copy_of, run_compiled
from graphc.probes.shrinking import Case, shrink


class _Tape(threading.local):
    """Host calls with effects happen once: the interpreter is given what they returned."""

    def __init__(self) -> None:
        self.results: dict[HostFunction, list[Any]] = defaultdict(list)
        self.playing: dict[HostFunction, list[Any]] | None = None

    def attach(self, function: ir.Function) -> None:
        calls = [x for x in function.walk() if x.primitive is ir.HOST_CALL]
        sites = {x["function"]: self._taped(x["function"]) for x in calls if x.has_effect}
        for node in calls:
            site = sites.get(node["function"], node["function"])
            node.attributes = {**node.attributes, "function": site}

    def _taped(self, site: HostFunction) -> HostFunction:
        def call(*operands: ir.Array) -> Any:
            if self.playing is None:
                self.results[site].append(results := site.call(*operands))
                return results
            if not self.playing.get(site):
                raise ir.CheckError("INTERNAL", f"{site.name} is called too often", None)
            return self.playing[site].pop()

        return HostFunction(site.name, call, site.remembered)

    def record(self) -> None:
        self.results, self.playing = defaultdict(list), None

    def rewind(self) -> None:
        self.playing = {site: results[::-1] for site, results in self.results.items()}


class CrossChecked:
    """Stands in for an `Executable`, and for what its `bind` gives."""

    try_run = None

    def __init__(self, function: ir.Function, *options: Any) -> None:
        remove_dead_code(function)
        self.tape = _Tape()
        self.tape.attach(function)
        self.function, self.options = function, options
        self.executable = compiler.compile_function(copy_of(function), *options)
        # Another thread's update between the two runs would look like a fault.
        self.updating = threading.RLock() if function.updated else contextlib.nullcontext()

    def bind(
        self, keys: Sequence[Any], state: Sequence[Any], translate: Callable[..., Any], *lock: Any
    ) -> CrossChecked:
        self.keys, self.state, self.translate = keys, state, translate
        self.call = self.executable.bind(keys, state, translate, *lock)
        return self

    def run(self, feeds: Mapping[Any, ir.Array]) -> list[Any]:
        live = [*(feeds[key] for key in self.keys), *self.state]
        with self.updating:
            case = Case(self.function, [x.copy() for x in live])
            self.tape.record()
            outputs = self.call.run(feeds)
            got = [*outputs, *(live[position].copy() for position in self.function.updated)]
        if (found := self._compare(case, got, run := Run())) is None:
            return list(outputs)
        is_complete = all(x in run.arrays for node in case.function.nodes for x in node.results)
        small = shrink(case, run, self._fails) if is_complete else case
        message = (
            f"generated code disagrees with the interpreter: {found}. The smallest function found "
            f"that shows this has {len(small.function.nodes)} node(s), and is in {_write(small)}"
        )
        origin = next((x.origin for x in reversed(small.function.nodes) if x.origin), None)
        raise self.translate(ir.CheckError("INTERNAL", message, origin))

    def _compare(self, case: Case, got: Sequence[Any], run: Run) -> str | None:
        self.tape.rewind()
        try:
            want = run.function(*case)
        except ir.CheckError as failure:
            return f"only the interpreter fails, with: {failure}"
        if not any(map(difference, got, want)):
            return None
        self.tape.rewind()
        try:
            noisy = noisy_results(*case)
        except ir.CheckError:
            return None  # Rounding alone decides whether it runs at all.
        found = enumerate(map(difference, got, want, noisy))
        return next((f"result {position} {how}" for position, how in found if how), None)

    def _fails(self, case: Case) -> bool:
        function, count = case.function, len(case.arguments)
        executable = compiler.compile_function(copy_of(function), count, *self.options[1:])
        try:
            got = run_compiled(executable, function.updated, as_arguments(*case))
        except ir.CheckError:
            return True
        return self._compare(case, got, Run()) is not None


def _write(case: Case) -> Path:
    """The function, with its arguments beside it."""
    folder = Path(
        tempfile.mkdtemp(prefix="graphc-failing-", dir=os.environ.get("GRAPHC_DUMP") or None)
    )
    (folder / "failing.ir").write_text(ir.to_text(case.function, full=True), encoding="utf-8")
    np.savez(
        folder / "failing.npz",
        *(x.astype(bytes) if x.dtype == ir.STRING else x for x in case.arguments),
    )
    return folder / "failing.ir"
