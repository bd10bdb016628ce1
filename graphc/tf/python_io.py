"""`tf.python_io`: TFRecord files, without a graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

from graphc.formats import records
from graphc.graph import errors
from graphc.graph.file_errors import local, reporting
from graphc.ops.host.calls import as_bytes

_COMPRESSIONS = ["", "ZLIB", "GZIP"]


class TFRecordCompressionType:
    NONE, ZLIB, GZIP = range(3)


# In zlib, the range of `window_bits` also chooses the header and the checksum.
_FRAMINGS = {1: "ZLIB", 3: "GZIP"}


class TFRecordOptions:
    """The sizes of buffers and of the window, and the flush mode, leave the records the same."""

    def __init__(
        self,
        compression_type: Any = None,
        flush_mode: int | None = None,
        input_buffer_size: int | None = None,
        output_buffer_size: int | None = None,
        window_bits: int | None = None,
        compression_level: int | None = None,
        compression_method: int | None = None,
        mem_level: int | None = None,
        compression_strategy: int | None = None,
    ) -> None:
        kind = self.get_compression_type_string(compression_type)
        if window_bits is not None and kind != _FRAMINGS.get(window_bits // 8):
            raise NotImplementedError(
                f"window_bits={window_bits} asks for another format than {kind}"
            )
        self.compression_type = compression_type
        self.compression_level, self.mem_level = compression_level, mem_level
        self.compression_strategy = compression_strategy

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        kind = options.compression_type if isinstance(options, TFRecordOptions) else options
        if kind not in (None, 0, 1, 2, *_COMPRESSIONS):
            raise ValueError(f'Not a valid compression_type: "{kind}"')
        return kind if isinstance(kind, str) else _COMPRESSIONS[kind or 0]


class TFRecordWriter:
    def __init__(self, path: Any, options: Any = None) -> None:
        options = options if isinstance(options, TFRecordOptions) else TFRecordOptions(options)
        compression = options.get_compression_type_string(options)
        tuning = {
            "level": options.compression_level,
            "memLevel": options.mem_level,
            "strategy": options.compression_strategy,
        }
        with reporting():
            given = {key: x for key, x in tuning.items() if x is not None}
            self._writer = records.RecordWriter(local(path), compression, **given)

    def _open(self) -> records.RecordWriter:
        if self._writer.closed:
            raise errors.FailedPreconditionError(None, None, "Writer is closed.")
        return self._writer

    def write(self, record: bytes | str) -> None:
        if not isinstance(record, bytes | str):
            raise TypeError(
                f"A record is bytes, such as SerializeToString() gives, not {type(record)}"
            )
        with reporting():
            self._open().write(as_bytes(record))

    def flush(self) -> None:
        with reporting():
            self._open().flush()

    def close(self) -> None:
        with reporting():
            self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    with reporting():
        compression = TFRecordOptions.get_compression_type_string(options)
        yield from records.read_records(local(path), compression)
