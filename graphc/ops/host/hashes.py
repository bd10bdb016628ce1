"""Ops that put strings into buckets."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from graphc import ir
from graphc.formats.fingerprints import fingerprints, murmur_hashes, sip_hashes
from graphc.graph.registry import op
from graphc.ir import Value
from graphc.ops.host.calls import call


def _buckets(
    x: Value, hashes: Callable[..., ir.Array], count: int, key: Sequence[int] = ()
) -> Value:
    if count < 1:
        raise ValueError(f"num_buckets must be at least 1, not {count}")
    modulus = np.uint64(count)
    return call("hash", lambda texts: [hashes(texts, key) % modulus], [x], [(ir.I64, x.shape)])[0]


@op("StringToHashBucket", "string -> int64")
def StringToHashBucket(string_tensor: Value, *, num_buckets: int) -> Value:
    return _buckets(string_tensor, murmur_hashes, num_buckets)


@op("StringToHashBucketFast", "string -> int64")
def StringToHashBucketFast(input: Value, *, num_buckets: int) -> Value:
    return _buckets(input, fingerprints, num_buckets)


@op("StringToHashBucketStrong", "string -> int64")
def StringToHashBucketStrong(input: Value, *, num_buckets: int, key: Sequence[int]) -> Value:
    if len(key) != 2:
        raise ValueError("Key must have 2 elements")
    return _buckets(input, sip_hashes, num_buckets, key)
