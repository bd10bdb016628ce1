"""Telling TensorBoard's projector which variables of a checkpoint are embeddings."""

from __future__ import annotations

import os
from typing import Any

from tensorboard.plugins.projector.projector_config_pb2 import (
    EmbeddingInfo,
    ProjectorConfig,
    SpriteMetadata,
)

from graphc.formats import protos

__all__ = ["EmbeddingInfo", "ProjectorConfig", "SpriteMetadata", "visualize_embeddings"]


def visualize_embeddings(summary_writer: Any, config: Any) -> None:
    path = os.path.join(summary_writer.get_logdir(), "projector_config.pbtxt")
    protos.write_message(path, config, as_text=True)
