"""`tf.contrib.integrate`: explicit Runge-Kutta methods for dy/dt = func(y, t), as compiled loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import control_dependencies, name_scope
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, control, debugging, math

Slope = Callable[[Tensor, Tensor], Tensor]


class _Tableau(NamedTuple):
    """The weights of the earlier slopes: for each further slope, and for the result."""

    stages: list[list[float]]
    result: list[float]


_FIXED = {
    "midpoint": _Tableau([[1 / 2]], [0, 1]),
    "rk4": _Tableau([[1 / 2], [0, 1 / 2], [0, 0, 1]], [1 / 6, 1 / 3, 1 / 3, 1 / 6]),
}
_FIFTH_ORDER = [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84]
# Its last slope is taken at the result, so it is also the next step's first.
_DORMAND_PRINCE = _Tableau(
    [
        [1 / 5],
        [3 / 40, 9 / 40],
        [44 / 45, -56 / 15, 32 / 9],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
        _FIFTH_ORDER,
    ],
    _FIFTH_ORDER,
)
# The result less that of the embedded method of fourth order.
_ERROR = [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]


def _change(weights: Sequence[float], slopes: Sequence[Tensor], dt: Tensor) -> Any:
    terms = [w * slope for w, slope in zip(weights, slopes, strict=False) if w]
    return math.cast(dt, terms[0].dtype) * math.add_n(terms)


def _step(
    func: Slope, tableau: _Tableau, y: Tensor, slope: Tensor, t: Tensor, dt: Tensor
) -> tuple[Tensor, list[Tensor]]:
    slopes = [slope]
    for weights in tableau.stages:
        slopes.append(func(y + _change(weights, slopes, dt), t + sum(weights) * dt))
    result = y + _change(tableau.result, slopes, dt)
    result.set_shape(y.shape)
    return result, slopes


def _checked(condition: Any, message: str, x: Tensor) -> Tensor:
    with control_dependencies([debugging.Assert(math.reduce_all(condition), [message])]):
        return basic.identity(x)


def _problem(func: Slope, y0: Any, t: Any) -> tuple[Slope, Tensor, Tensor]:
    y0, t = convert_to_tensor(y0), convert_to_tensor(t, preferred_dtype=dtypes.float64)
    if not ((y0.dtype.is_floating or y0.dtype.is_complex) and t.dtype.is_floating):
        raise TypeError(f"y0 must be floating or complex and t floating, not {y0!r} and {t!r}")

    def slope(y: Tensor, at: Tensor) -> Tensor:
        found = convert_to_tensor(func(y, at), y.dtype.base_dtype)
        found.set_shape(y.shape)
        return found

    return slope, y0, _checked(t[1:] > t[:-1], "t must be increasing", t)


def _trajectory(y0: Tensor, later: Tensor, t: Tensor) -> Tensor:
    states = arrays.concat([y0[None], later], 0)
    states.set_shape(t.shape.concatenate(y0.shape))
    return states


def odeint_fixed(
    func: Slope, y0: Any, t: Any, dt: Any = None, method: str = "rk4", name: str | None = None
) -> Tensor:
    """`y` at each of the times `t`. Each interval is cut into equal steps of at most `dt`."""
    if method not in _FIXED:
        raise ValueError(f"method must be one of {', '.join(_FIXED)}, not {method!r}")
    with name_scope(name, "odeint_fixed", [y0, t]):
        func, y0, t = _problem(func, y0, t)
        lengths = t[1:] - t[:-1]
        longest = lengths if dt is None else math.cast(dt, t.dtype)
        counts = math.to_int32(math.ceil(lengths / longest))

        def cross(y: Tensor, interval: Sequence[Tensor]) -> Any:
            start, size, count = interval

            def advance(done: Any, y: Tensor) -> tuple[Any, Tensor]:
                at = start + math.cast(done, t.dtype) * size
                return done + 1, _step(func, _FIXED[method], y, func(y, at), at, size)[0]

            return control.while_loop(lambda done, _: done < count, advance, (0, y))[1]

        intervals = t[:-1], lengths / math.cast(counts, t.dtype), counts
        return _trajectory(y0, control.scan(cross, intervals, y0), t)


class _Options(NamedTuple):
    first_step: Any = 1.0
    safety: float = 0.9
    ifactor: float = 10.0
    dfactor: float = 0.2
    max_num_steps: int = 1000


class _Progress(NamedTuple):
    y: Tensor
    slope: Tensor
    t: Tensor
    dt: Tensor
    attempts: Any
    # Each attempt's end and its error over the tolerance, if they are asked for.
    logs: list[Any]


def _attempt(
    func: Slope, state: _Progress, goal: Tensor, rtol: Any, atol: Any, options: _Options
) -> _Progress:
    """Try a step that ends at `goal` at the latest, and choose the next step's size."""
    t = _checked(state.t + state.dt > state.t, "underflow in dt", state.t)
    end = math.minimum(t + state.dt, goal)
    y, slopes = _step(func, _DORMAND_PRINCE, state.y, state.slope, t, end - t)
    tolerance = atol + rtol * math.maximum(math.abs(state.y), math.abs(y))
    errors = math.abs(_change(_ERROR, slopes, end - t)) / tolerance
    ratio = basic.stop_gradient(math.sqrt(math.reduce_mean(errors * errors)))
    growth = math.clip_by_value(options.safety * ratio**-0.2, options.dfactor, options.ifactor)
    growth = arrays.where(math.is_nan(ratio), math.cast(options.dfactor, ratio.dtype), growth)
    dt = basic.stop_gradient((end - t) * math.cast(growth, t.dtype))
    # Being cut short by the goal is no reason for the next step to be short.
    resumed = arrays.where(end < goal, dt, math.maximum(dt, state.dt))
    kept = control.cond(
        ratio <= 1, lambda: (y, slopes[-1], end, resumed), lambda: (state.y, state.slope, t, dt)
    )
    logs = [log.write(state.attempts, x) for log, x in zip(state.logs, (end, ratio), strict=False)]
    return _Progress(*kept, attempts=state.attempts + 1, logs=logs)  # type: ignore[misc]


def odeint(
    func: Slope,
    y0: Any,
    t: Any,
    rtol: Any = 1e-6,
    atol: Any = 1e-12,
    method: str | None = None,
    options: dict[str, Any] | None = None,
    full_output: bool = False,
    name: str | None = None,
) -> Any:
    """`y` at each of the times `t`, by steps whose sizes keep the error within the tolerances."""
    if method not in (None, "dopri5"):
        raise ValueError(f'The only method is "dopri5", not {method!r}')
    settings = _Options(**options or {})
    with name_scope(name, "odeint", [y0, t]):
        func, y0, t = _problem(func, y0, t)

        def reach(index: Any, state: _Progress, states: Any) -> tuple[Any, _Progress, Any]:
            goal, limit = t[index + 1], state.attempts + settings.max_num_steps

            def advance(state: _Progress) -> list[_Progress]:
                y = _checked(state.attempts < limit, "max_num_steps exceeded", state.y)
                return [_attempt(func, state._replace(y=y), goal, rtol, atol, settings)]

            (state,) = control.while_loop(
                lambda state: state.t < goal, advance, [state], return_same_structure=True
            )
            return index + 1, state, states.write(index, state.y)

        logged = [t.dtype, y0.dtype.real_dtype] if full_output else []
        logs = [control.TensorArray(x, 0, dynamic_size=True, element_shape=[]) for x in logged]
        first = _Progress(
            y0, func(y0, t[0]), t[0], math.cast(settings.first_step, t.dtype), 0, logs
        )
        count = arrays.size(t) - 1
        states = control.TensorArray(y0.dtype, count, element_shape=y0.shape)
        _, last, states = control.while_loop(lambda at, *_: at < count, reach, (0, first, states))
        trajectory = _trajectory(y0, states.stack(), t)
        if not full_output:
            return trajectory
        ends, ratios = (log.stack() for log in last.logs)
        evaluations = 6 * last.attempts + 1
        info = {"num_func_evals": evaluations, "integrate_points": ends, "error_ratio": ratios}
        return trajectory, info
