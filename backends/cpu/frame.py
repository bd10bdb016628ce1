"""The frame: an array of 64-bit words through which a program gets everything it is not built with."""

from __future__ import annotations

from dataclasses import dataclass, field

from graphc.ir import Node, Symbol

# Words that every frame has.
POOL, ARENA, SCRATCH, HOST, FAIL, BUSY, FLOAT_MODE, FIXED_WORDS = range(8)
# What `run` returns, unless a check failed: then it is FIRST_CHECK plus that check's number.
SUCCESS, RAISED, OUT_OF_MEMORY, FIRST_CHECK = range(4)
# The number of the host call that only lets Python handle signals.
POLL = -1


@dataclass
class Frame:
    """Where the rest is. Each list or table gives word positions."""

    size: int = FIXED_WORDS
    # Addresses. An output whose size depends on data is left in a growing buffer, and `run`
    # puts that buffer's address here.
    arguments: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    constants: dict[int, int] = field(default_factory=dict)
    # Each growing buffer's address, with its capacity in the next word.
    growing: list[int] = field(default_factory=list)
    symbols: dict[Symbol, int] = field(default_factory=dict)
    # The nodes that Python has to hear of, each with the first of the words that it is told by.
    checks: list[tuple[Node, int]] = field(default_factory=list)
    host_calls: list[tuple[Node, int]] = field(default_factory=list)

    def take(self, count: int = 1) -> int:
        self.size += count
        return self.size - count

    def take_each(self, count: int, words: int = 1) -> list[int]:
        return [self.take(words) for _ in range(count)]
