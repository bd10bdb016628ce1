"""The configs of other Keras releases, in the terms of TensorFlow 1.15's."""

from __future__ import annotations

import json
from typing import Any

from graphc.tf.keras.serialization import get_custom_objects

# Later options, with the value at which they change nothing. At any other, the class refuses them.
_NEUTRAL: dict[str, Any] = {
    "amsgrad": False,
    "beta": 0.0,
    "from_logits": False,
    "global_clipnorm": None,
    "groups": 1,
    "ignore_class": None,
    "keepdims": False,
    "label_weights": None,
    "multi_label": False,
    "num_labels": None,
    "optional": False,
    "output_padding": None,
    "ragged": False,
    "score_mode": "dot",
    "sparse": False,
    "synchronized": False,
    "use_ema": False,
    "warmup_steps": 0,
    "warmup_target": None,
    "weight_decay": None,
}
_NEUTRAL_FOR: dict[str, dict[str, Any]] = {
    "Attention": {"dropout": 0.0},
    "AdditiveAttention": {"dropout": 0.0},
    "BinaryCrossentropy": {"axis": -1},
    "CategoricalCrossentropy": {"axis": -1},
}
# Options that never change a result.
_IDLE = ("ema_momentum", "ema_overwrite_frequency", "fn", "is_legacy_optimizer", "jit_compile")
_RENAMED = {"Functional": "Model"}


def _upgraded(item: dict[str, Any]) -> Any:
    kind, config = item.get("class_name"), item.get("config")
    if kind == "__tuple__":
        return tuple(item["items"])
    if kind == "function":
        return config
    if kind == "Sequential" and isinstance(config, list):
        return {**item, "config": {"layers": config}}
    if kind == "MeanMetricWrapper" and isinstance(config, dict):
        return "accuracy" if config["name"] in ("accuracy", "acc") else config["fn"]
    if not isinstance(kind, str) or not isinstance(config, dict) or kind in get_custom_objects():
        return item
    kind = kind.removeprefix("Custom>")
    if kind == "Nadam" and config.get("is_legacy_optimizer") is False:
        config = {**config, "decay": 1.0}  # Its momentum follows a faster schedule.
    if kind not in get_custom_objects():
        neutral = _NEUTRAL | _NEUTRAL_FOR.get(kind, {})
        config = {
            key: x for key, x in config.items() if key not in _IDLE and neutral.get(key, ...) != x
        }
    return {**item, "class_name": _RENAMED.get(kind, kind), "config": config}


def parse(text: str | bytes) -> Any:
    return json.loads(text, object_hook=_upgraded)
