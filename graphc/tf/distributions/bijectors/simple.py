"""Bijectors with a closed form."""

from __future__ import annotations

from typing import Any

from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.tf import arrays, linalg, math, nn
from graphc.tf.distributions.base import checked
from graphc.tf.distributions.bijectors.base import Bijector
from graphc.tf.distributions.functions import softplus_inverse
from graphc.tf.linalg import operators


def _optional(x: Any) -> Any:
    return None if x is None else convert_to_tensor(x)


class _Elementwise(Bijector):
    def __init__(self, validate_args: bool = False, name: str | None = None) -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=0, name=name)

    def _positive(self, y: Tensor) -> Tensor:
        return checked(self.validate_args, y > 0, f"{self.name} gives only positive values", y)


class Exp(_Elementwise):
    def _forward(self, x: Tensor) -> Tensor:
        return math.exp(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return math.log(self._positive(y))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return x


class Sigmoid(_Elementwise):
    def _forward(self, x: Tensor) -> Tensor:
        return math.sigmoid(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return math.log(y) - math.log1p(-y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -nn.softplus(-x) - nn.softplus(x)


class Softplus(_Elementwise):
    def __init__(
        self, hinge_softness: Any = None, validate_args: bool = False, name: str = "softplus"
    ) -> None:
        super().__init__(validate_args, name)
        self.hinge_softness = _optional(hinge_softness)

    def _softness(self, like: Tensor) -> Any:
        return 1 if self.hinge_softness is None else math.cast(self.hinge_softness, like.dtype)

    def _forward(self, x: Tensor) -> Tensor:
        return nn.softplus(x / self._softness(x)) * self._softness(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return softplus_inverse(y / self._softness(y)) * self._softness(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -nn.softplus(-x / self._softness(x))


class AffineScalar(_Elementwise):
    def __init__(
        self,
        shift: Any = None,
        scale: Any = None,
        validate_args: bool = False,
        name: str = "affine_scalar",
    ) -> None:
        super().__init__(validate_args, name)
        self.shift, self.scale, self.is_constant_jacobian = _optional(shift), _optional(scale), True
        if scale is not None:
            is_regular = math.not_equal(self.scale, 0)
            self.scale = checked(validate_args, is_regular, "scale must not be zero", self.scale)

    def _forward(self, x: Tensor) -> Tensor:
        x = x if self.scale is None else x * self.scale
        return x if self.shift is None else x + self.shift

    def _inverse(self, y: Tensor) -> Tensor:
        y = y if self.shift is None else y - self.shift
        return y if self.scale is None else y / self.scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return arrays.zeros([], x.dtype) if self.scale is None else math.log(math.abs(self.scale))


class Identity(AffineScalar):
    def __init__(self, validate_args: bool = False, name: str = "identity") -> None:
        super().__init__(validate_args=validate_args, name=name)


class Affine(Bijector):
    """The scale is the sum of the parts that are given."""

    def __init__(
        self,
        shift: Any = None,
        scale_identity_multiplier: Any = None,
        scale_diag: Any = None,
        scale_tril: Any = None,
        scale_perturb_factor: Any = None,
        scale_perturb_diag: Any = None,
        validate_args: bool = False,
        name: str = "affine",
    ) -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=1, name=name)
        if scale_perturb_factor is None and scale_perturb_diag is not None:
            raise ValueError("scale_perturb_diag needs scale_perturb_factor")
        self.shift, self._diagonal = _optional(shift), _optional(scale_diag)
        self._multiplier, self._lower = _optional(scale_identity_multiplier), _optional(scale_tril)
        self._factor, self._weights = _optional(scale_perturb_factor), _optional(scale_perturb_diag)

    def _scale(self, x: Tensor) -> operators.LinearOperatorFullMatrix:
        """For vectors as long as `x`'s."""
        given = [y for y in (self._multiplier, self._diagonal, self._lower) if y is not None]
        diagonal = arrays.zeros(arrays.shape(x)[-1:], x.dtype) + (0 if given else 1)
        if self._multiplier is not None:
            diagonal += self._multiplier[..., None]
        if self._diagonal is not None:
            diagonal += self._diagonal
        if self._lower is None and self._factor is None:
            return operators.LinearOperatorDiag(diagonal)
        matrix = linalg.diag(diagonal)
        if self._lower is not None:
            matrix += linalg.band_part(self._lower, -1, 0)
        if self._factor is None:
            return operators.LinearOperatorLowerTriangular(matrix)
        weighted = self._factor * (1 if self._weights is None else self._weights[..., None, :])
        update = math.matmul(weighted, self._factor, adjoint_b=True)
        return operators.LinearOperatorFullMatrix(matrix + update)

    def _forward(self, x: Tensor) -> Tensor:
        return self._scale(x).matvec(x) + (0 if self.shift is None else self.shift)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._scale(y).solvevec(y if self.shift is None else y - self.shift)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._scale(x).log_abs_determinant()


class Permute(Bijector):
    def __init__(
        self, permutation: Any, validate_args: bool = False, name: str | None = None
    ) -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=1, name=name)
        self.permutation = convert_to_tensor(permutation)
        known = constant_value(self.permutation)
        if known is not None and sorted(known) != list(range(known.size)):
            raise ValueError(f"{known} is not a permutation")

    def _forward(self, x: Tensor) -> Tensor:
        return arrays.gather(x, self.permutation, axis=-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return arrays.gather(y, arrays.invert_permutation(self.permutation), axis=-1)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return arrays.zeros([], x.dtype)

    _inverse_log_det_jacobian = _forward_log_det_jacobian


class SoftmaxCentered(Bijector):
    """Onto the simplex, as the softmax of a vector with a zero after it."""

    def __init__(self, validate_args: bool = False, name: str = "softmax_centered") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=1, name=name)

    def _logits(self, x: Tensor) -> Tensor:
        return arrays.concat([x, arrays.zeros_like(x[..., :1])], -1)

    def _forward(self, x: Tensor) -> Tensor:
        return nn.softmax(self._logits(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return math.log(y[..., :-1]) - math.log(y[..., -1:])

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return math.reduce_sum(nn.log_softmax(self._logits(x)), -1)

    def _shape(self, hook: str, shape: Any) -> Any:
        last = shape[-1] + (1 if hook.startswith("forward") else -1)
        if isinstance(shape, TensorShape):
            return shape[:-1].concatenate([last])
        return arrays.concat([shape[:-1], [last]], 0)
