"""The inputs that ImageNet's networks expect, and the names of their classes."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from graphc.tf.keras import utils
from graphc.tf.keras.backend.settings import floatx, one_of, resolve_data_format
from graphc.tf.math import cast

# By mode, what is taken from each channel and what then divides it. "caffe" has blue first.
_MODES = {
    "caffe": ([103.939, 116.779, 123.68], [1.0]),
    "tf": ([127.5], [127.5]),
    "torch": (np.multiply([0.485, 0.456, 0.406], 255), np.multiply([0.229, 0.224, 0.225], 255)),
}
_CLASSES = "https://storage.googleapis.com/download.tensorflow.org/data/imagenet_class_index.json"


def preprocess_input(x: Any, data_format: str | None = None, mode: str = "caffe") -> Any:
    """For RGB values from 0 to 255, in an array or a tensor. `x` itself is left as it is."""
    inner = 2 if resolve_data_format(data_format) == "channels_first" else 0
    if isinstance(x, np.ndarray):
        x = x if x.dtype.kind == "f" else x.astype(floatx())
    elif not x.dtype.is_floating:
        x = cast(x, floatx())
    mean, scale = (
        np.array(y, x.dtype.name).reshape(-1, *[1] * inner)
        for y in _MODES[one_of("mode", mode, *_MODES)]
    )
    if mode == "caffe":
        x = x[(..., slice(None, None, -1), *[slice(None)] * inner)]
    return (x - mean) / scale


def decode_predictions(preds: Any, top: int = 5) -> list[list[tuple[str, str, Any]]]:
    """For each row, the WordNet id, name and score of its best classes."""
    if np.shape(preds)[1:] != (1000,):
        raise ValueError(f"decode_predictions takes rows of 1000 scores, not {np.shape(preds)}")
    checksum = "c2c37ea517e94d9795004a39431a14cb"
    path = utils.get_file(Path(_CLASSES).name, _CLASSES, cache_subdir="models", file_hash=checksum)
    names = json.loads(Path(path).read_text())
    return [[(*names[str(i)], row[i]) for i in row.argsort()[::-1][:top]] for row in preds]
