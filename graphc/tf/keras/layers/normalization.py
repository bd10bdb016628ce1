"""Batch normalisation and layer normalisation."""

from __future__ import annotations

from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.graph import control_dependencies
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, basic, control, math, nn
from graphc.tf.keras.backend import phase
from graphc.tf.keras.backend.arithmetic import clip
from graphc.tf.keras.backend.tensors import sizes_of
from graphc.tf.keras.engine.input_spec import InputSpec
from graphc.tf.keras.engine.options import StandardLayer, weight_options
from graphc.tf.keras.engine.tracking import is_immediate
from graphc.tf.nn.normalization import LEAST_EPSILON
from graphc.tf.train.moving_averages import assign_moving_average

_AFFINE = weight_options(activity=False, beta="zeros", gamma="ones")


class _Normalization(StandardLayer):
    """It has a scale `gamma` and an offset `beta` for each position along `axis`."""

    supports_masking = True

    def _fix_axes(self, input_shape: Any) -> dict[int, int]:
        rank, given = len(input_shape), structure.as_list(self.axis)
        self.axis: Any = [axis + rank if axis < 0 else axis for axis in given]
        if len(set(self.axis) & set(range(rank))) < len(given):
            raise ValueError(
                f"Invalid axis {given} in layer {self.name}, for the shape {input_shape}"
            )
        sizes = {axis: self._known_size(input_shape, axis) for axis in self.axis}
        self.input_spec = InputSpec(ndim=rank, axes=sizes)
        self._spread_shape = [sizes.get(axis, 1) for axis in range(rank)]
        return sizes

    def _build_affine(self, shape: list[int], dtype: Any) -> None:
        self.gamma = self._weight("gamma", shape, dtype=dtype) if self.scale else None
        self.beta = self._weight("beta", shape, dtype=dtype) if self.center else None

    def _spread(self, weight: Any) -> Any:
        """A weight in the shape that broadcasts against the input."""
        return None if weight is None else arrays.reshape(weight, self._spread_shape)


class LayerNormalization(_Normalization):
    _options = {"axis": -1, "epsilon": 1e-3, "center": True, "scale": True, **_AFFINE}

    def build(self, input_shape: Any) -> None:
        self._build_affine(list(self._fix_axes(input_shape).values()), self.dtype)
        self.built = True

    def call(self, inputs: Any) -> Tensor:
        mean, variance = nn.moments(inputs, self.axis, keepdims=True)
        beta, gamma = self._spread(self.beta), self._spread(self.gamma)
        return nn.batch_normalization(inputs, mean, variance, beta, gamma, self.epsilon)


class BatchNormalization(_Normalization):
    """The compiler fuses it in any case. `fused` chooses the numbers of TensorFlow's fused op for
    images: a least epsilon, and a moving variance with Bessel's correction."""

    _options = {
        "axis": -1,
        "momentum": 0.99,
        "epsilon": 1e-3,
        "center": True,
        "scale": True,
        "beta_initializer": "zeros",
        "gamma_initializer": "ones",
        "moving_mean_initializer": "zeros",
        "moving_variance_initializer": "ones",
        **_AFFINE,
        "renorm": False,
        "renorm_clipping": None,
        "renorm_momentum": 0.99,
        "fused": None,
        "trainable": True,
        "virtual_batch_size": None,
        "adjustment": None,
    }
    _zero_debias = False

    def _check_options(self) -> None:
        if set(self.renorm_clipping or ()) - {"rmin", "rmax", "dmax"}:
            raise ValueError(
                f"renorm_clipping takes rmin, rmax and dmax, not {self.renorm_clipping}"
            )
        if self.virtual_batch_size is not None and (self.virtual_batch_size < 1 or self.adjustment):
            raise ValueError(
                "virtual_batch_size must be positive, and cannot go with an adjustment"
            )

    def _can_fuse(self, rank: int) -> bool:
        is_plain = not (self.renorm or self.virtual_batch_size or self.adjustment)
        return is_plain and rank == 4 and self.axis in ([1], [3])

    def build(self, input_shape: Any) -> None:
        sizes = self._fix_axes(input_shape)
        self._is_fused = self.fused is not False and self._can_fuse(len(input_shape))
        self._reduced = [axis for axis in range(len(input_shape)) if axis not in sizes]
        if self.virtual_batch_size:
            self._spread_shape.insert(1, 1)
            self._reduced = [axis and axis + 1 for axis in self._reduced]
        is_vector = len(sizes) == 1 and not self.virtual_batch_size
        shape = list(sizes.values()) if is_vector else self._spread_shape
        dtype = dtypes.float64 if self.dtype == "float64" else dtypes.float32
        self._build_affine(shape, dtype)

        def stddev(shape: Any, dtype: Any) -> Tensor:
            return math.sqrt(self.moving_variance_initializer(shape, dtype=dtype))

        mean = self.moving_mean_initializer
        averages = {"moving_mean": mean, "moving_variance": self.moving_variance_initializer}
        if self.renorm:
            averages |= {"moving_stddev": stddev, "renorm_mean": mean, "renorm_stddev": stddev}
        for name, initializer in averages.items():
            weight = self.add_weight(
                name, shape, dtype, initializer, trainable=False, partitioner=False
            )
            setattr(self, name, weight)
        self.built = True

    def call(self, inputs: Any, training: Any = None) -> Tensor:
        training = phase.as_condition(phase.learning_phase() if training is None else training)
        x = math.cast(inputs, self.moving_mean.dtype.base_dtype)
        if self.virtual_batch_size:
            x = arrays.reshape(x, [self.virtual_batch_size, -1, *sizes_of(x)[1:]])
        mean, variance = control.smart_cond(
            training,
            lambda: self._moments(x),
            lambda: (self._spread(self.moving_mean), self._spread(self.moving_variance)),
        )
        gamma, beta = self._spread(self.gamma), self._spread(self.beta)
        if control.smart_constant_value(training) is not False:
            for scale, offset in self._corrections(x, mean, variance, training):
                beta = (0.0 if beta is None else beta) + (
                    offset if gamma is None else offset * gamma
                )
                gamma = scale if gamma is None else scale * gamma
            with control_dependencies([gamma, beta] if self.renorm else []):
                self._update_averages(x, mean, variance, training)
        epsilon = max(self.epsilon, LEAST_EPSILON) if self._is_fused else self.epsilon
        y = math.cast(
            nn.batch_normalization(x, mean, variance, beta, gamma, epsilon), inputs.dtype.base_dtype
        )
        y = arrays.reshape(y, sizes_of(inputs)) if self.virtual_batch_size else y
        y.set_shape(inputs.shape)
        return y

    def _moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return nn.moments(x, self._reduced, keepdims=True)

    def _corrections(self, x: Tensor, mean: Tensor, variance: Tensor, training: Any) -> list[Any]:
        """Scales and offsets that training applies before `gamma` and `beta`, from the last back."""
        found = [self.adjustment(arrays.shape(x))] if self.adjustment else []
        if self.renorm:
            limits = self.renorm_clipping or {}
            usual = math.maximum(self._spread(self.renorm_stddev), self.epsilon**0.5)
            r = clip(
                math.sqrt(variance + self.epsilon) / usual, limits.get("rmin"), limits.get("rmax")
            )
            d = (mean - self._spread(self.renorm_mean)) / usual
            d = d if limits.get("dmax") is None else clip(d, -limits["dmax"], limits["dmax"])
            found.append((basic.stop_gradient(r), basic.stop_gradient(d)))
        return [
            (arrays.where_v2(training, r, 1.0), arrays.where_v2(training, d, 0.0)) for r, d in found
        ]

    def _update_averages(self, x: Tensor, mean: Tensor, variance: Tensor, training: Any) -> None:
        def average(weight: Any, value: Tensor, decay: Any = self.momentum) -> Tensor:
            value = math.reduce_mean(value, 1) if self.virtual_batch_size else value
            debias = self._zero_debias and weight is self.moving_mean
            return assign_moving_average(weight, arrays.reshape(value, weight.shape), decay, debias)

        def updates() -> list[Tensor]:
            moved = average(self.moving_mean, mean)
            if not self.renorm:
                count = math.cast(arrays.size(x) // arrays.size(mean), x.dtype)
                bessel = count / math.maximum(count - 1, 1) if self._is_fused else 1.0
                return [moved, average(self.moving_variance, variance * bessel)]
            stddev = math.sqrt(variance + self.epsilon)
            pairs = [(self.renorm_mean, mean), (self.renorm_stddev, stddev)]
            with control_dependencies([average(*pair, self.renorm_momentum) for pair in pairs]):
                squared = math.square(average(self.moving_stddev, stddev))
                return [moved, self.moving_variance.assign(nn.relu(squared - self.epsilon))]

        weights = self.moving_mean, self.moving_variance
        if (
            self.trainable or not is_immediate()
        ):  # A graph leaves out a frozen layer's updates later.
            moved = control.smart_cond(training, updates, lambda: [x.live_value() for x in weights])
            self.add_update(moved)

    def get_config(self) -> dict[str, Any]:
        unused = [] if self.renorm else ["renorm", "renorm_clipping", "renorm_momentum"]
        unused += [
            x for x in ("fused", "virtual_batch_size", "adjustment") if getattr(self, x) is None
        ]
        return {key: x for key, x in super().get_config().items() if key not in unused}
