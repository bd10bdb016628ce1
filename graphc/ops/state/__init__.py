"""Variables, their updates, and gradients."""

from graphc.ops.state import gradients, variables
