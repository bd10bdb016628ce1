"""Top-level names for ragged tensors."""

ALIASES = {"RaggedTensor": "ragged.RaggedTensor"}
