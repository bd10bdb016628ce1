"""What the Inception networks are tables of. The odd names are those of published checkpoints."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from graphc.tf import arrays, initializers, nn
from graphc.tf.contrib import layers
from graphc.tf.contrib.framework.scopes import Defaults, arg_scope
from graphc.tf.variables import variable_scope

# Gives a layer's number of channels, from the one in the table.
Widths = Callable[[int], int]
EndPoints = dict[str, Any]


class Stage(NamedTuple):
    name: str
    apply: Callable[[Any, Widths], Any]


def widths(depth_multiplier: float, min_depth: int) -> Widths:
    if depth_multiplier <= 0:
        raise ValueError(f"depth_multiplier must be positive, but is {depth_multiplier}")
    return lambda width: max(int(width * depth_multiplier), min_depth)


def spread(stddev: float | None) -> dict[str, Any]:
    """The option for weights that start with this deviation, if there is one."""
    return {"weights_initializer": initializers.truncated_normal(0.0, stddev)} if stddev else {}


def conv(
    tag: str,
    width: int,
    rows: int,
    columns: int | None = None,
    name: str | None = None,
    stddev: float | None = None,
    **options: Any,
) -> Stage:
    kernel = [rows, columns or rows]
    scope = name or f"Conv2d_{tag}_{rows}x{kernel[1]}"
    options = {"stride": 1, "padding": "SAME", "scope": scope, **spread(stddev), **options}
    return Stage(scope, lambda x, widths: layers.conv2d(x, widths(width), kernel, **options))


def pool(kind: str, tag: str, size: Any = 3, stride: int = 1, padding: str = "SAME") -> Stage:
    function = {"Max": layers.max_pool2d, "Avg": layers.avg_pool2d}[kind]
    rows, columns = [size, size] if isinstance(size, int) else size
    scope = f"{kind}Pool_{tag}_{rows}x{columns}"
    options = {"stride": stride, "padding": padding, "scope": scope}
    return Stage(scope, lambda x, _: function(x, [rows, columns], **options))


def fork(*stages: Stage) -> Stage:
    return Stage("", lambda x, widths: arrays.concat([y.apply(x, widths) for y in stages], 3))


def mixed(tag: str, *branches: Sequence[Stage]) -> Stage:
    def apply(x: Any, widths: Widths) -> Any:
        with variable_scope(f"Mixed_{tag}"):
            ends = [x] * len(branches)
            for number, branch in enumerate(branches):
                with variable_scope(f"Branch_{number}"):
                    for stage in branch:
                        ends[number] = stage.apply(ends[number], widths)
            return arrays.concat(ends, 3)

    return Stage(f"Mixed_{tag}", apply)


def fitting(x: Any, size: int) -> list[int]:
    """A square window, cut down to an image that is known to be smaller."""
    sides = x.shape.as_list()[1:3]
    return [size, size] if None in sides else [min(side, size) for side in sides]


def pooled(x: Any, size: int) -> Any:
    return pool("Avg", "1a", fitting(x, size), 2, "VALID").apply(x, int)


def logits(x: Any, classes: int, squeeze: bool, scope: str, **options: Any) -> Any:
    x = layers.conv2d(x, classes, 1, activation_fn=None, normalizer_fn=None, scope=scope, **options)
    return arrays.squeeze(x, [1, 2], "SpatialSqueeze") if squeeze else x


@dataclasses.dataclass
class Network:
    name: str
    stages: Sequence[Stage]

    def base(self, x: Any, last: str, widths: Widths, scope: Any) -> tuple[Any, EndPoints]:
        names, end_points = [stage.name for stage in self.stages], {}
        if last not in names:
            raise ValueError(f"{self.name} has no end point {last!r}. It has {', '.join(names)}.")
        with variable_scope(scope, self.name, [x]):
            for stage in self.stages[: names.index(last) + 1]:
                x = end_points[stage.name] = stage.apply(x, widths)
        return x, end_points

    @contextlib.contextmanager
    def scope(self, x: Any, scope: Any, reuse: Any, is_training: Any) -> Iterator[Any]:
        with (
            variable_scope(scope, self.name, [x], reuse=reuse) as own,
            arg_scope([layers.batch_norm, layers.dropout], is_training=is_training),
        ):
            yield own


def predicted(x: Any, end_points: EndPoints, prediction_fn: Any) -> tuple[Any, EndPoints]:
    return x, end_points | {"Logits": x, "Predictions": prediction_fn(x, scope="Predictions")}


def defaults(weight_decay: float, collection: str | None, **normalizing: Any) -> Defaults:
    """Batch normalisation keeps its averages in `collection`. Without one, it is left out."""
    averages = {"moving_mean": [collection], "moving_variance": [collection]}
    normalizing = {"decay": 0.9997, "epsilon": 0.001, **normalizing}
    normalizing["variables_collections"] = {"beta": None, "gamma": None, **averages}
    with (
        arg_scope(
            [layers.conv2d, layers.fully_connected],
            weights_regularizer=layers.l2_regularizer(weight_decay),
        ),
        arg_scope(
            [layers.conv2d],
            weights_initializer=layers.variance_scaling_initializer(),
            activation_fn=nn.relu,
            normalizer_fn=layers.batch_norm if collection else None,
            normalizer_params=normalizing if collection else {},
        ) as found,
    ):
        return found
