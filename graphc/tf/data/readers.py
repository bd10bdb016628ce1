"""Datasets that read files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphc.graph import dtypes
from graphc.graph.graph import control_dependencies
from graphc.graph.tensor import Tensor
from graphc.ops.data import files
from graphc.ops.input.files import MatchingFiles
from graphc.tf import arrays, basic, debugging
from graphc.tf.data.dataset import Dataset, int64
from graphc.tf.data.specs import TensorSpec
from graphc.tf.input.files import as_names

_STRING = TensorSpec((), dtypes.string)


def existing_files(pattern: Any) -> Tensor:
    names = MatchingFiles(pattern := as_names(pattern))
    check = debugging.Assert(arrays.size(names) > 0, ["No files matched pattern:", pattern])
    with control_dependencies([check]):
        return basic.identity(names)


class _FileDataset(Dataset):
    def __init__(self, filenames: Any, parallel_reads: Any, read: Callable[[Any], Tensor]) -> None:
        def of_files(names: Any) -> Dataset:
            return Dataset(read(names), _STRING)

        if not isinstance(filenames, Dataset):
            filenames = as_names(filenames)
            if parallel_reads is None:
                super().__init__(read(filenames), _STRING)
                return
            filenames = Dataset.from_tensor_slices(arrays.reshape(filenames, [-1]))
        if filenames.output_types != dtypes.string:
            raise TypeError("`filenames` must be a `tf.data.Dataset` of `tf.string` elements.")
        cycle = 1 if parallel_reads is None else parallel_reads
        super().__init__(filenames.interleave(of_files, cycle)._variant_tensor, _STRING)


def or_else(value: Any, default: Any) -> Any:
    return default if value is None else value


class TFRecordDataset(_FileDataset):
    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
    ) -> None:
        options = or_else(compression_type, ""), int64(or_else(buffer_size, 1 << 18))
        super().__init__(
            filenames, num_parallel_reads, lambda x: files.TFRecordDataset(x, *options)
        )


class TextLineDataset(_FileDataset):
    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
    ) -> None:
        options = or_else(compression_type, ""), int64(or_else(buffer_size, 1 << 18))
        super().__init__(
            filenames, num_parallel_reads, lambda x: files.TextLineDataset(x, *options)
        )


class FixedLengthRecordDataset(_FileDataset):
    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
    ) -> None:
        sizes = [
            int64(or_else(x, 0)) for x in (header_bytes, record_bytes, footer_bytes, buffer_size)
        ]
        super().__init__(
            filenames,
            num_parallel_reads,
            lambda x: files.FixedLengthRecordDatasetV2(x, *sizes, or_else(compression_type, "")),
        )
