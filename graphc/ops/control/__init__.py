"""Control flow and assertions."""

from graphc.ops.control import debugging, regions, tensor_arrays, tensor_lists
