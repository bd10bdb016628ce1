"""The frame: an array of 64-bit words through which a program gets everything it is not built with."""

from __future__ import annotations

from dataclasses import dataclass, field

# The word of a PyArrayObject that points to its elements.
ARRAY_DATA = 2

# Words that every frame has.
POOL, ARENA, SCRATCH, HOST, FAIL, BUSY, FLOAT_MODE, FIXED_WORDS = range(8)
# What `run` returns, unless a check failed: then it is FIRST_CHECK plus that check's number.
SUCCESS, RAISED, OUT_OF_MEMORY, FIRST_CHECK = range(4)
# The number of the host call that only lets Python handle signals.
POLL = -1
# No machine has this many bytes, and thousands of times as many still fit a word.
TOO_MANY_BYTES = 1 << 46


@dataclass
class Frame:
    """Where the rest is, as word positions. It is plain data, which the compile cache keeps."""

    size: int = FIXED_WORDS
    # Addresses. An output whose size depends on data is left in a growing buffer, and `run`
    # puts that buffer's address here.
    arguments: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    # Each growing buffer's address, with its capacity in the next word.
    growing: list[int] = field(default_factory=list)
    # Python objects: each feed's key and dtype, and each output's dtype.
    keys: list[int] = field(default_factory=list)
    feed_dtypes: list[int] = field(default_factory=list)
    output_dtypes: list[int] = field(default_factory=list)
    # A constant's place among the function's captures, and the word for its address.
    constants: list[tuple[int, int]] = field(default_factory=list)
    # A node's place in a walk of the function, and the first word of what Python is told of it.
    checks: list[tuple[int, int]] = field(default_factory=list)
    host_calls: list[tuple[int, int]] = field(default_factory=list)
    # What ARENA points to, and SCRATCH for each thread.
    arena_bytes: int = 0
    scratch_bytes: int = 0

    def take(self, count: int = 1) -> int:
        self.size += count
        return self.size - count

    def take_each(self, count: int, words: int = 1) -> list[int]:
        return [self.take(words) for _ in range(count)]
