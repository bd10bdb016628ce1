"""Samplers of the classes that a sampled loss compares with the true ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from graphc.graph.registry import OpDef
from graphc.graph.tensor import Tensor
from graphc.ops.nn import candidates
from graphc.tf.random.seeds import seed_attributes

__all__ = [
    "all_candidate_sampler",
    "fixed_unigram_candidate_sampler",
    "learned_unigram_candidate_sampler",
    "log_uniform_candidate_sampler",
    "uniform_candidate_sampler",
]


class Sample(NamedTuple):
    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


def _sample(
    op: OpDef,
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None,
    **attributes: Any,
) -> Sample:
    return Sample(
        *op(
            true_classes,
            num_true=num_true,
            num_sampled=num_sampled,
            unique=unique,
            **seed_attributes(seed),
            **attributes,
        )
    )


def _over_range(op: OpDef) -> Callable[..., Sample]:
    def sampler(
        true_classes: Any,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int | None = None,
        name: str | None = None,
    ) -> Sample:
        return _sample(
            op, true_classes, num_true, num_sampled, unique, seed, range_max=range_max, name=name
        )

    return sampler


uniform_candidate_sampler = _over_range(candidates.UniformCandidateSampler)
log_uniform_candidate_sampler = _over_range(candidates.LogUniformCandidateSampler)
learned_unigram_candidate_sampler = _over_range(candidates.LearnedUnigramCandidateSampler)


def all_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None = None,
    name: str | None = None,
) -> Sample:
    return _sample(
        candidates.AllCandidateSampler, true_classes, num_true, num_sampled, unique, seed, name=name
    )


def fixed_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Any = (),
    seed: int | None = None,
    name: str | None = None,
) -> Sample:
    return _sample(
        candidates.FixedUnigramCandidateSampler,
        true_classes,
        num_true,
        num_sampled,
        unique,
        seed,
        range_max=range_max,
        vocab_file=vocab_file,
        distortion=distortion,
        num_reserved_ids=num_reserved_ids,
        num_shards=num_shards,
        shard=shard,
        unigrams=list(map(float, unigrams)),
        name=name,
    )
