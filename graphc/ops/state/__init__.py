"""Variables, their updates, and gradients."""

from graphc.ops.state import gradients, optimizers, resources, scatter, variables
