"""The colour spaces of analogue television, which are linear in RGB."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.tf import basic, math

__all__ = ["rgb_to_yiq", "rgb_to_yuv", "yiq_to_rgb", "yuv_to_rgb"]

_LUMA = [0.299, 0.587, 0.114]
_YIQ = np.array(
    [_LUMA, [0.59590059, -0.27455667, -0.32134392], [0.21153661, -0.52273617, 0.31119955]]
)
_YUV = np.array(
    [_LUMA, [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]]
)


def _mixing(matrix: Any) -> Callable[[Any], Tensor]:
    def convert(images: Any) -> Tensor:
        images = convert_to_tensor(images, name="images")
        return math.reduce_sum(
            images[..., None, :] * basic.constant(matrix, images.dtype.base_dtype), -1
        )

    return convert


rgb_to_yiq, yiq_to_rgb = _mixing(_YIQ), _mixing(np.linalg.inv(_YIQ))
rgb_to_yuv, yuv_to_rgb = _mixing(_YUV), _mixing(np.linalg.inv(_YUV))
