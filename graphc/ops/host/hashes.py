"""The three string hashes behind TensorFlow's hash buckets.

Trained embeddings are indexed by them, so each must give TensorFlow's very numbers.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from graphc import ir
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.host.calls import call

_MASK = 2**64 - 1


def _word(data: bytes, at: int, size: int = 8) -> int:
    """The little-endian number at an offset; from the end if that is negative."""
    at += len(data) if at < 0 else 0
    return int.from_bytes(data[at : at + size], "little")


def _rotate_right(x: int, count: int) -> int:
    x &= _MASK
    return (x >> count | x << 64 - count) & _MASK


def _shift_mix(x: int) -> int:
    x &= _MASK
    return x ^ x >> 47


def murmur_hash(data: bytes) -> int:
    """MurmurHash64A, with TensorFlow's seed."""
    m, whole = 0xC6A4A7935BD1E995, len(data) // 8 * 8
    h = 0xDECAFCAFFE ^ len(data) * m
    for at in range(0, whole, 8):
        h = (h ^ _shift_mix(_word(data, at) * m) * m) * m & _MASK
    if whole < len(data):
        h = (h ^ _word(data, whole)) * m
    return _shift_mix(_shift_mix(h) * m)


def sip_hash(key: Sequence[int], data: bytes) -> int:
    """SipHash-2-4."""
    seeds = b"somepseudorandomlygeneratedbytes"
    v = [int.from_bytes(seeds[8 * n : 8 * n + 8], "big") ^ key[n % 2] & _MASK for n in range(4)]

    def mix(rounds: int) -> None:
        for a, b, turn in [(0, 1, 13), (2, 3, 16), (0, 3, 21), (2, 1, 17)] * rounds:
            v[a] = v[a] + v[b] & _MASK
            v[b] = _rotate_right(v[b], 64 - turn) ^ v[a]
            v[a] = _rotate_right(v[a], 32) if b == 1 else v[a]

    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])
    for at in range(0, len(padded), 8):
        v[3] ^= _word(padded, at)
        mix(2)
        v[0] ^= _word(padded, at)
    v[2] ^= 0xFF
    mix(4)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _combine(u: int, v: int, multiplier: int) -> int:
    return _shift_mix((v ^ _shift_mix((u ^ v) * multiplier)) * multiplier) * multiplier & _MASK


@functools.lru_cache(1 << 16)  # The same words come in batch after batch.
def fingerprint(data: bytes) -> int:
    """FarmHash's Fingerprint64."""
    size, word = len(data), functools.partial(_word, data)
    multiplier = _K2 + 2 * size
    if size == 0:
        return _K2
    if size < 4:
        y, z = data[0] + (data[size >> 1] << 8), size + (data[-1] << 2)
        return _shift_mix(y * _K2 ^ z * _K0) * _K2 & _MASK
    if size < 8:
        return _combine(size + (word(0, 4) << 3), word(-4, 4), multiplier)
    if size <= 16:
        a, b = word(0) + _K2, word(-8)
        c, d = _rotate_right(b, 37) * multiplier + a, (_rotate_right(a, 25) + b) * multiplier
        return _combine(c, d, multiplier)
    if size > 64:
        return _fingerprint_long(data)
    a, b = word(0) * (_K1 if size <= 32 else _K2), word(8)
    c, d = word(-8) * multiplier, word(-16) * _K2
    y = _rotate_right(a + b, 43) + _rotate_right(c, 30) + d
    z = _combine(y, a + _rotate_right(b + _K2, 18) + c, multiplier)
    if size <= 32:
        return z
    e, f = word(16) * multiplier, word(24)
    g, h = (y + word(-32)) * multiplier, (z + word(-24)) * multiplier
    y = _rotate_right(e + f, 43) + _rotate_right(g, 30) + h
    return _combine(y, e + _rotate_right(f + a, 18) + g, multiplier)


def _absorb(words: Sequence[int], a: int, b: int) -> tuple[int, int]:
    a += words[0]
    total = a + words[1] + words[2]
    b = _rotate_right(b + a + words[3], 21) + _rotate_right(total, 44)
    return total + words[3] & _MASK, b + a & _MASK


def _fingerprint_long(data: bytes) -> int:
    """Blocks of 64 bytes. The last one overlaps the one before, and mixes with other constants."""
    y = 81 * _K1 + 113
    x, z = 81 * _K2 + _word(data, 0), _shift_mix(y * _K2 + 113) * _K2
    v = w = (0, 0)
    multiplier, weight = _K1, 1
    for at in [*range(0, len(data) - 64, 64), -64]:
        words = [_word(data, at + 8 * n) for n in range(8)]
        if at < 0:
            multiplier, weight = _K1 + ((z & 0xFF) << 1), 9
            first = w[0] + (len(data) - 1) % 64
            v = v[0] + first, v[1]
            w = first + v[0], w[1]
        x = _rotate_right(x + y + v[0] + words[1], 37) * multiplier ^ w[1] * weight
        y = _rotate_right(y + v[1] + words[6], 42) * multiplier + v[0] * weight + words[5]
        z = _rotate_right(z + w[0], 33) * multiplier
        v, w = (
            _absorb(words[:4], v[1] * multiplier, x + w[0]),
            _absorb(words[4:], z + w[1], y + words[2]),
        )
        x, z = z, x
    low = _combine(v[0], w[0], multiplier) + _shift_mix(y) * _K0 + z
    return _combine(low, _combine(v[1], w[1], multiplier) + x, multiplier)


def _buckets(x: Value, hash: Callable[[bytes], int], count: int) -> Value:
    if count < 1:
        raise ValueError(f"num_buckets must be at least 1, not {count}")

    def buckets(texts: ir.Array) -> list[ir.Array]:
        hashes = np.fromiter(map(hash, texts.ravel().tolist()), np.uint64, texts.size)
        return [(hashes % np.uint64(count)).reshape(texts.shape)]

    return call("hash", buckets, [x], [(ir.I64, x.shape)])[0]


@op("StringToHashBucket", "string -> int64")
def StringToHashBucket(string_tensor: Value, *, num_buckets: int) -> Value:
    return _buckets(string_tensor, murmur_hash, num_buckets)


@op("StringToHashBucketFast", "string -> int64")
def StringToHashBucketFast(input: Value, *, num_buckets: int) -> Value:
    return _buckets(input, fingerprint, num_buckets)


@op("StringToHashBucketStrong", "string -> int64")
def StringToHashBucketStrong(input: Value, *, num_buckets: int, key: Sequence[int]) -> Value:
    if len(key) != 2:
        raise ValueError("Key must have 2 elements")
    return _buckets(input, functools.partial(sip_hash, key), num_buckets)
