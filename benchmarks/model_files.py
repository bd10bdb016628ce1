#!/usr/bin/env python3
"""Keep four models in a folder as ONNX files. Three are fetched from Hugging Face."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

GPT_LAYERS, GPT_HEADS, GPT_HEAD_SIZE = 6, 12, 64


def export(module, path: Path, inputs: dict, outputs: list[str], axes: dict) -> None:
    import torch

    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )


def minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def classifier(model, path: Path) -> None:
    import torch

    axes = {"pixel_values": {0: "batch"}, "logits": {0: "batch"}}
    export(model, path, {"pixel_values": torch.zeros(2, 3, 224, 224)}, ["logits"], axes)


def resnet50(path: Path) -> None:
    from transformers import AutoModelForImageClassification

    classifier(AutoModelForImageClassification.from_pretrained("microsoft/resnet-50"), path)


def mobilenet(path: Path) -> None:
    """MobileNetV2 with seeded weights, and the batch statistics that go with them."""
    import torch
    from transformers import MobileNetV2Config, MobileNetV2ForImageClassification

    torch.manual_seed(0)
    model = MobileNetV2ForImageClassification(MobileNetV2Config(num_labels=1000, tf_padding=False))
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    model.train()(torch.randn(8, 3, 224, 224))
    classifier(model, path)


def distilgpt2(path: Path) -> None:
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    class WithFlatCache(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = AutoModelForCausalLM.from_pretrained(
                "distilbert/distilgpt2", attn_implementation="eager"
            )

        def forward(self, input_ids, attention_mask, position_ids, *past):
            cache = DynamicCache()
            for layer in range(GPT_LAYERS):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            logits = self.model(
                input_ids,
                past_key_values=cache,
                attention_mask=attention_mask,
                position_ids=position_ids,
            ).logits
            return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    parts = [f"{layer}.{kind}" for layer in range(GPT_LAYERS) for kind in ("key", "value")]
    inputs = {
        "input_ids": torch.zeros(2, 3, dtype=torch.int64),
        "attention_mask": torch.ones(2, 8, dtype=torch.int64),
        "position_ids": torch.zeros(2, 3, dtype=torch.int64),
        **{f"past.{part}": torch.zeros(2, GPT_HEADS, 5, GPT_HEAD_SIZE) for part in parts},
    }
    axes = {
        **{name: {0: "batch", 1: "new"} for name in ("input_ids", "position_ids", "logits")},
        "attention_mask": {0: "batch", 1: "total"},
        **{f"past.{part}": {0: "batch", 2: "past"} for part in parts},
        **{f"present.{part}": {0: "batch", 2: "total"} for part in parts},
    }
    export(WithFlatCache(), path, inputs, ["logits", *(f"present.{x}" for x in parts)], axes)


MODELS = {make.__name__: make for make in (minilm, resnet50, distilgpt2, mobilenet)}


def model_file(folder: Path, name: str) -> Path:
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        MODELS[name](partial := path.with_suffix(".partial"))
        partial.replace(path)
    return path


if __name__ == "__main__":
    for name in sys.argv[2:] or MODELS:
        print(model_file(Path(sys.argv[1]), name))
