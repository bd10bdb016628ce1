"""`tf.keras.utils.Progbar`."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

Values = Iterable[tuple[str, Any]] | None


class Progbar:
    """A bar with running means. `stateful_metrics` names values to show as they are, or is True.

    Only a terminal or a notebook sees the bar move. A log gets its last state.
    """

    def __init__(
        self,
        target: int | None,
        width: int = 30,
        verbose: int = 1,
        interval: float = 0.05,
        stateful_metrics: Any = None,
        unit_name: str = "step",
    ) -> None:
        self.target, self.width, self.verbose, self.interval = target, width, verbose, interval
        self.stateful_metrics, self.unit_name = stateful_metrics or (), unit_name
        self._moves = verbose == 1 and (sys.stdout.isatty() or "ipykernel" in sys.modules)
        self._start, self._seen, self._shown = time.monotonic(), 0, 0
        self._sums: dict[str, tuple[Any, int]] = {}
        # The time before which an update would not be shown.
        self.due = 0.0 if self._moves else np.inf

    def _take(self, current: int, values: Values) -> None:
        steps, self._seen = max(current - self._seen, 1), current
        for name, value in values or ():
            is_whole = self.stateful_metrics is True or name in self.stateful_metrics
            total, count = (0, 0) if is_whole else self._sums.get(name, (0, 0))
            self._sums[name] = total + np.mean(value, dtype=float) * steps, count + steps

    def _show(self, end: str) -> None:
        from tqdm import tqdm

        means = {name: total / count for name, (total, count) in self._sums.items()}
        bar = f" |{{bar:{self.width}}}|" if self.verbose == 1 and self.target else ""
        line = tqdm.format_meter(
            self._seen,
            self.target,
            time.monotonic() - self._start,
            ascii=" =",
            unit=self.unit_name,
            bar_format=f"{{n_fmt}}/{{total_fmt}}{bar} {{elapsed}}, {{rate_noinv_fmt}}",
        ) + "".join(
            f" - {name}: {x:.4{'f' if abs(x) > 1e-3 else 'e'}}" for name, x in means.items()
        )
        print("\r" * self._moves + line.ljust(self._shown), end=end, flush=True)
        self._shown = len(line)

    def update(self, current: int, values: Values = None) -> None:
        if self.target is not None and current >= self.target and self.stateful_metrics is not True:
            return self.finish(current, values)
        self._take(current, values)
        if (now := time.monotonic()) > self.due:
            self.due = now + self.interval
            self._show("")
        return None

    def add(self, n: int, values: Values = None) -> None:
        self.update(self._seen + n, values)

    def finish(self, current: int, values: Values = None) -> None:
        self._take(current, values)
        self.target = current
        if self.verbose:
            self._show("\n")
