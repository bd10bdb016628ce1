"""Queues, readers and parsers."""

_NAMES = {
    "data.specs": "SparseTensorSpec TensorSpec",
    "input.files": "matching_files read_file write_file",
    "input.parsing": """FixedLenFeature FixedLenSequenceFeature SparseFeature VarLenFeature decode_csv
        parse_example parse_single_example parse_single_sequence_example""",
    "input.readers": """FixedLengthRecordReader IdentityReader ReaderBase TextLineReader
        TFRecordReader WholeFileReader""",
    "input.tensors": "parse_tensor serialize_tensor",
    "queue": "FIFOQueue PaddingFIFOQueue PriorityQueue QueueBase RandomShuffleQueue",
}

ALIASES = {name: f"{module}.{name}" for module, names in _NAMES.items() for name in names.split()}
