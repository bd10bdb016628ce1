"""Readers, which take the names of files from a queue."""

from __future__ import annotations

from typing import Any

from graphc.graph.tensor import Operation, Tensor
from graphc.ops.input import readers


def _handle(queue: Any) -> Tensor:
    return queue if isinstance(queue, Tensor) else queue.queue_ref


class ReaderBase:
    supports_serialize = False

    def __init__(self, reader_ref: Tensor) -> None:
        self.reader_ref = reader_ref

    def read(self, queue: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
        return tuple(readers.ReaderReadV2(self.reader_ref, _handle(queue), name=name))

    def read_up_to(self, queue: Any, num_records: Any, name: str | None = None) -> Any:
        return tuple(
            readers.ReaderReadUpToV2(self.reader_ref, _handle(queue), num_records, name=name)
        )

    def num_records_produced(self, name: str | None = None) -> Tensor:
        return readers.ReaderNumRecordsProducedV2(self.reader_ref, name=name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        return readers.ReaderNumWorkUnitsCompletedV2(self.reader_ref, name=name)

    def reset(self, name: str | None = None) -> Operation:
        return readers.ReaderResetV2(self.reader_ref, name=name)


class WholeFileReader(ReaderBase):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(readers.WholeFileReaderV2(name=name))


class IdentityReader(ReaderBase):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(readers.IdentityReaderV2(name=name))


class TextLineReader(ReaderBase):
    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        super().__init__(readers.TextLineReaderV2(skip_header_lines=skip_header_lines, name=name))


class FixedLengthRecordReader(ReaderBase):
    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        handle = readers.FixedLengthRecordReaderV2(
            record_bytes=record_bytes,
            header_bytes=header_bytes,
            footer_bytes=footer_bytes,
            hop_bytes=hop_bytes,
            encoding=encoding,
            name=name,
        )
        super().__init__(handle)


class TFRecordReader(ReaderBase):
    def __init__(self, name: str | None = None, options: Any = None) -> None:
        from graphc.tf.python_io import TFRecordOptions

        compression = TFRecordOptions.get_compression_type_string(options)
        super().__init__(readers.TFRecordReaderV2(compression_type=compression, name=name))
