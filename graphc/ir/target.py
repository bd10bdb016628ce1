"""What passes need to know of a machine. A back end fills it in."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    vector_bytes: int
    vector_registers: int
    # Whether a masked load or store costs about what a plain one does.
    cheap_masks: bool
    # Bytes of data cache that one core has to itself.
    l1_bytes: int
    l2_bytes: int
    threads: int

    def multiplies_words(self, kind: str) -> bool:
        """Whether one instruction does a step of a `dot` with these `words`."""
        needed = {"int8": {"+avx512vnni", "+avxvnni"}, "bfloat16": {"+avx512bf16"}}[kind]
        return not needed.isdisjoint(self.features.split(","))

    @property
    def is_gpu(self) -> bool:
        return self.triple.startswith("nvptx")

    @property
    def converts_float16(self) -> bool:
        """Every x86-64 with AVX2 does, and every AArch64."""
        return self.vector_bytes >= 32 or self.triple.startswith(("aarch64", "arm64"))
