"""The three string hashes behind TensorFlow's hash buckets, as generated code.

Trained embeddings are indexed by them, so each must give TensorFlow's very numbers.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from graphc import ir
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Var
from graphc.runtime.routines import Memory, counting, routine


class _Text:
    """A bytes object. Its size, its words and all the arithmetic here are unsigned."""

    def __init__(self, b: Builder, string: Var) -> None:
        self.b, self._data = b, b.call("PyBytes_AsString", POINTER, string)
        b.leave_if(self._data.equals(0), 0)  # ctypes raises the TypeError.
        self.size = b.call("PyBytes_Size", ir.U64, string)

    def number(self, value: int) -> Var:
        return self.b.constant(value % 2**64, ir.U64)

    def word(self, at: Var | int, dtype: ir.DType = ir.U64) -> Var:
        """The number at an offset; from the end if that is a negative constant."""
        if isinstance(at, int):
            at = self.size - -at if at < 0 else self.number(at)
        place = self.b.emit("offset", POINTER, 1, self._data, at.bitcast(ir.I64), attribute=ir.U8)
        return self.b.load(place, dtype).convert(ir.U64)

    def tail(self) -> Var:
        """The bytes after the whole words. Before a short string, the load meets the object's header."""
        return self.word(-8) >> 8 >> (56 - (self.size & 7) * 8)

    def offsets(self, count: Var, step: int, carried: list[Var]) -> Iterator[Var]:
        for at in self.b.loop(0, self.b.symbol(count.bitcast(ir.I64)), carried):
            yield self.b.index(at * step).bitcast(ir.U64)


def _of_each(write: Callable[..., Var]) -> Callable[..., ir.Array]:
    """`write(text, *key)` emits the hash of one string. The result hashes an array of them."""

    @routine(strings=POINTER, key=ir.U64, hashes=ir.U64)
    def fill(b: Builder, strings: Memory, count: Var, key: Memory, hashes: Memory) -> int:
        with counting(b, count) as at:
            hashes[at] = write(_Text(b, strings[at]), key)
        return 0

    @functools.wraps(write)
    def hashes(strings: ir.Array, key: Sequence[int] = ()) -> ir.Array:
        found, words = np.empty(strings.shape, ir.U64), np.array([x % 2**64 for x in key], ir.U64)
        fill.call(np.ascontiguousarray(strings, object), strings.size, words, found)
        return found

    return hashes


def _rotate_right(x: Var, count: int) -> Var:
    return x >> count | x << 64 - count


def _shift_mix(x: Var) -> Var:
    return x ^ x >> 47


@_of_each
def murmur_hashes(text: _Text, _: Memory) -> Var:
    """MurmurHash64A, with TensorFlow's seed."""
    m = 0xC6A4A7935BD1E995
    h = [text.size * m ^ 0xDECAFCAFFE]
    for at in text.offsets(text.size >> 3, 8, h):
        h[0] = (h[0] ^ _shift_mix(text.word(at) * m) * m) * m
    last = text.b.select((text.size & 7).equals(0), h[0], (h[0] ^ text.tail()) * m)
    return _shift_mix(_shift_mix(last) * m)


@_of_each
def sip_hashes(text: _Text, key: Memory) -> Var:
    """SipHash-2-4."""
    seeds = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").tolist()
    v: list[Var] = [key[n % 2].bitcast(ir.U64) ^ seed for n, seed in enumerate(seeds)]

    def mix(rounds: int) -> None:
        for a, b, turn in [(0, 1, 13), (2, 3, 16), (0, 3, 21), (2, 1, 17)] * rounds:
            v[a] += v[b]
            v[b] = _rotate_right(v[b], 64 - turn) ^ v[a]
            v[a] = _rotate_right(v[a], 32) if b == 1 else v[a]

    def absorb(word: Var) -> None:
        v[3] ^= word
        mix(2)
        v[0] ^= word

    for at in text.offsets(text.size >> 3, 8, v):
        absorb(text.word(at))
    absorb(text.tail() | text.size << 56)
    v[2] ^= 0xFF
    mix(4)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _combine(u: Var, v: Var, multiplier: Var) -> Var:
    return _shift_mix((v ^ _shift_mix((u ^ v) * multiplier)) * multiplier) * multiplier


def _fingerprint_short(text: _Text, longest: int) -> Var:
    """For a string that is no longer than that, and too long for the formula before."""
    size, word = text.size, text.word
    multiplier = _K2 + 2 * size
    if longest == 3:
        y, z = word(0, ir.U8) + (word(size >> 1, ir.U8) << 8), size + (word(-1, ir.U8) << 2)
        return text.b.select(size.equals(0), _K2, _shift_mix(y * _K2 ^ z * _K0) * _K2)
    if longest == 7:
        return _combine(size + (word(0, ir.U32) << 3), word(-4, ir.U32), multiplier)
    if longest == 16:
        a, b = word(0) + _K2, word(-8)
        c, d = _rotate_right(b, 37) * multiplier + a, (_rotate_right(a, 25) + b) * multiplier
        return _combine(c, d, multiplier)
    a, b = word(0) * (_K1 if longest == 32 else _K2), word(8)
    c, d = word(-8) * multiplier, word(-16) * _K2
    y = _rotate_right(a + b, 43) + _rotate_right(c, 30) + d
    z = _combine(y, a + _rotate_right(b + _K2, 18) + c, multiplier)
    if longest == 32:
        return z
    e, f = word(16) * multiplier, word(24)
    g, h = (y + word(-32)) * multiplier, (z + word(-24)) * multiplier
    y = _rotate_right(e + f, 43) + _rotate_right(g, 30) + h
    return _combine(y, e + _rotate_right(f + a, 18) + g, multiplier)


def _absorb(words: Sequence[Var], a: Var, b: Var) -> list[Var]:
    a += words[0]
    total = a + words[1] + words[2]
    b = _rotate_right(b + a + words[3], 21) + _rotate_right(total, 44)
    return [total + words[3], b + a]


def _mix_block(
    text: _Text, at: Var, state: Sequence[Var], multiplier: Any, weight: int
) -> list[Var]:
    x, y, z, v0, v1, w0, w1 = state
    words = [text.word(at + 8 * n) for n in range(8)]
    x = _rotate_right(x + y + v0 + words[1], 37) * multiplier ^ w1 * weight
    y = _rotate_right(y + v1 + words[6], 42) * multiplier + v0 * weight + words[5]
    z = _rotate_right(z + w0, 33) * multiplier
    v, w = _absorb(words[:4], v1 * multiplier, x + w0), _absorb(words[4:], z + w1, y + words[2])
    return [z, y, x, *v, *w]


def _fingerprint_long(text: _Text) -> Var:
    """Blocks of 64 bytes. The last one overlaps the one before, and mixes with other constants."""
    y = text.number(81 * _K1 + 113)
    x, z = text.number(81 * _K2) + text.word(0), _shift_mix(y * _K2 + 113) * _K2
    state = [x, y, z, *[text.number(0)] * 4]
    for at in text.offsets(text.size - 1 >> 6, 64, state):
        state[:] = _mix_block(text, at, state, _K1, 1)
    x, y, z, v0, v1, w0, w1 = state
    multiplier = _K1 + ((z & 0xFF) << 1)
    w0 += text.size - 1 & 63
    state = [x, y, z, v0 + w0, v1, v0 + 2 * w0, w1]
    x, y, z, v0, v1, w0, w1 = _mix_block(text, text.size - 64, state, multiplier, 9)
    low = _combine(v0, w0, multiplier) + _shift_mix(y) * _K0 + z
    return _combine(low, _combine(v1, w1, multiplier) + x, multiplier)


@_of_each
def fingerprints(text: _Text, _: Memory) -> Var:
    """FarmHash's Fingerprint64."""
    b, found, shortest = text.b, text.b.local(), 0
    for longest in 3, 7, 16, 32, 64:
        with b.when((text.size >= shortest) & (text.size <= longest)):
            b.store(found, 0, _fingerprint_short(text, longest))
        shortest = longest + 1
    with b.when(text.size >= shortest):
        b.store(found, 0, _fingerprint_long(text))
    return b.load(found, ir.U64)
