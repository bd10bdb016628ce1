"""What all bijectors share, and those made of others. Programs subclass it, by TensorFlow's hooks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.graph import name_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, math

_OPPOSITE = {"forward": "inverse", "inverse": "forward"}


class Bijector:
    """A subclass defines `_forward`, `_inverse` and the `_log_det_jacobian` of either."""

    def __init__(
        self,
        graph_parents: Any = None,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        dtype: Any = None,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        name: str | None = None,
    ) -> None:
        ranks = [x for x in (forward_min_event_ndims, inverse_min_event_ndims) if x is not None]
        if not ranks:
            raise ValueError("A bijector needs forward_min_event_ndims or inverse_min_event_ndims.")
        self.forward_min_event_ndims, self.inverse_min_event_ndims = ranks[0], ranks[-1]
        self.graph_parents, self.is_constant_jacobian = graph_parents or [], is_constant_jacobian
        self.validate_args, self.dtype = validate_args, dtype
        self.name = name or type(self).__name__.lstrip("_").lower()
        # The inverse of a result is the very tensor that it came from, which no rounding has
        # touched. A squashed sample's density depends on that.
        self._results: dict[tuple[str, Tensor], Tensor] = {}

    def _hook(self, name: str) -> Callable[..., Tensor]:
        if not hasattr(self, f"_{name}"):
            raise NotImplementedError(f"{name} is not implemented: {type(self).__name__}")
        return getattr(self, f"_{name}")

    def _apply(self, way: str, x: Any, name: str) -> Tensor:
        with name_scope(self.name), name_scope(name):
            x = convert_to_tensor(x, self.dtype)
            if x.is_value:  # Parameters change between eager calls.
                return self._hook(way)(x)
            if (way, x) not in self._results:
                y = self._results[way, x] = self._hook(way)(x)
                self._results[_OPPOSITE[way], y] = x
            return self._results[way, x]

    def _log_det(self, way: str, x: Any, event_ndims: Any, name: str) -> Tensor:
        """Summed over the axes that an event has beyond those that the bijector needs."""
        least, rank = getattr(self, f"{way}_min_event_ndims"), constant_value(event_ndims)
        if rank is None or rank < least:
            raise ValueError(f"event_ndims must be a constant of {least} or more: {event_ndims}")
        with name_scope(self.name), name_scope(name):
            x = convert_to_tensor(x, self.dtype)
            if hasattr(self, f"_{way}_log_det_jacobian"):
                each = self._hook(f"{way}_log_det_jacobian")(x)
            else:
                each = -self._hook(f"{_OPPOSITE[way]}_log_det_jacobian")(self._apply(way, x, way))
            extra = int(rank) - least
            sizes = arrays.shape(x)[arrays.rank(x) - int(rank) :][:extra]
            return math.reduce_sum(each + arrays.zeros(sizes, x.dtype), list(range(-extra, 0)))

    def forward(self, x: Any, name: str = "forward") -> Tensor:
        return self._apply("forward", x, name)

    def inverse(self, y: Any, name: str = "inverse") -> Tensor:
        return self._apply("inverse", y, name)

    def forward_log_det_jacobian(
        self, x: Any, event_ndims: Any, name: str = "forward_log_det_jacobian"
    ) -> Tensor:
        return self._log_det("forward", x, event_ndims, name)

    def inverse_log_det_jacobian(
        self, y: Any, event_ndims: Any, name: str = "inverse_log_det_jacobian"
    ) -> Tensor:
        return self._log_det("inverse", y, event_ndims, name)

    def _shape(self, hook: str, shape: Any) -> Any:
        return getattr(self, f"_{hook}", lambda same: same)(shape)

    def forward_event_shape(self, input_shape: Any) -> TensorShape:
        return self._shape("forward_event_shape", TensorShape(input_shape))

    def inverse_event_shape(self, output_shape: Any) -> TensorShape:
        return self._shape("inverse_event_shape", TensorShape(output_shape))

    def forward_event_shape_tensor(self, input_shape: Any, name: str | None = None) -> Tensor:
        shape = convert_to_tensor(input_shape, dtypes.int32, name)
        return self._shape("forward_event_shape_tensor", shape)

    def inverse_event_shape_tensor(self, output_shape: Any, name: str | None = None) -> Tensor:
        shape = convert_to_tensor(output_shape, dtypes.int32, name)
        return self._shape("inverse_event_shape_tensor", shape)


class Inline(Bijector):
    def __init__(
        self,
        forward_fn: Any = None,
        inverse_fn: Any = None,
        inverse_log_det_jacobian_fn: Any = None,
        forward_log_det_jacobian_fn: Any = None,
        forward_event_shape_fn: Any = None,
        forward_event_shape_tensor_fn: Any = None,
        inverse_event_shape_fn: Any = None,
        inverse_event_shape_tensor_fn: Any = None,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        name: str = "inline",
    ) -> None:
        hooks = {f"_{key[:-3]}": x for key, x in locals().items() if key.endswith("_fn") and x}
        ranks = forward_min_event_ndims, inverse_min_event_ndims
        super().__init__(None, is_constant_jacobian, validate_args, None, *ranks, name)
        vars(self).update(hooks)


class Invert(Bijector):
    def __init__(
        self, bijector: Bijector, validate_args: bool = False, name: str | None = None
    ) -> None:
        self.bijector = inner = bijector
        ranks = inner.inverse_min_event_ndims, inner.forward_min_event_ndims
        name = name or f"invert_{inner.name}"
        super().__init__(None, inner.is_constant_jacobian, validate_args, inner.dtype, *ranks, name)

    def _apply(self, way: str, x: Any, name: str) -> Tensor:
        return self.bijector._apply(_OPPOSITE[way], x, name)

    def _log_det(self, way: str, x: Any, event_ndims: Any, name: str) -> Tensor:
        return self.bijector._log_det(_OPPOSITE[way], x, event_ndims, name)

    def _shape(self, hook: str, shape: Any) -> Any:
        way, _, rest = hook.partition("_")
        return self.bijector._shape(f"{_OPPOSITE[way]}_{rest}", shape)


def _growth(bijector: Bijector) -> int:
    """The axes that it adds to an event."""
    return bijector.inverse_min_event_ndims - bijector.forward_min_event_ndims


class Chain(Bijector):
    """A composition, so `forward` applies the last one first."""

    def __init__(
        self,
        bijectors: Sequence[Bijector] | None = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self.bijectors, least, grown = list(bijectors or ()), 0, 0
        for link in self._links("forward"):
            least, grown = max(least, link.forward_min_event_ndims - grown), grown + _growth(link)
        is_constant = all(x.is_constant_jacobian for x in self.bijectors)
        name = name or "_of_".join(["chain", *(x.name for x in self.bijectors)])
        super().__init__(None, is_constant, validate_args, None, least, least + grown, name)

    def _links(self, way: str) -> list[Bijector]:
        return self.bijectors[:: -1 if way.startswith("forward") else 1]

    def _apply(self, way: str, x: Any, name: str) -> Tensor:
        for link in self._links(way):
            x = link._apply(way, x, name)
        return convert_to_tensor(x)

    def _log_det(self, way: str, x: Any, event_ndims: Any, name: str) -> Tensor:
        x = convert_to_tensor(x)
        total = arrays.zeros([], x.dtype)
        for link in self._links(way):
            total += link._log_det(way, x, event_ndims, name)
            x = link._apply(way, x, way)
            event_ndims += _growth(link) if way == "forward" else -_growth(link)
        return total

    def _shape(self, hook: str, shape: Any) -> Any:
        for link in self._links(hook):
            shape = link._shape(hook, shape)
        return shape
