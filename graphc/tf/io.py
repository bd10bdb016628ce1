"""`tf.io`."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "gfile": "gfile=paths",
        "graph_io": "read_graph_def write_graph",
        "image": """decode_and_crop_jpeg decode_bmp decode_gif decode_image decode_jpeg decode_png
            encode_jpeg extract_jpeg_shape is_jpeg""",
        "input.files": "matching_files read_file write_file",
        "input.parsing": """FixedLenFeature FixedLenSequenceFeature SparseFeature VarLenFeature
            decode_csv parse_example parse_sequence_example parse_single_example
            parse_single_sequence_example""",
        "input.tensors": "parse_tensor serialize_tensor",
        "python_io": "TFRecordCompressionType TFRecordOptions TFRecordWriter tf_record_iterator",
        "queue": "PaddingFIFOQueue PriorityQueue QueueBase RandomShuffleQueue",
        "strings": "decode_base64 decode_raw encode_base64",
        "train.producers": "match_filenames_once",
    },
)
