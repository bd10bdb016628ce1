"""Control flow and assertions."""

from graphc.ops.control import debugging, regions, tapes, tensor_arrays, tensor_lists
