"""Control flow and assertions."""

from graphc.ops.control import regions
