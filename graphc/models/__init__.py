"""Reading and writing graphs in the formats of other tools."""

from graphc.ops import audio  # Only imported graphs use these ops.
