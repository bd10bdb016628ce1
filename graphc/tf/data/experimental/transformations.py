"""Transformations for `Dataset.apply`, and other ways to make or consume a dataset."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.tensor import Tensor
from graphc.ops.data import combining, iterators, mapping, ordering, sources
from graphc.tf import arrays, math, random
from graphc.tf.data import specs
from graphc.tf.data.dataset import (
    AUTOTUNE,
    Dataset,
    DatasetSpec,
    Function,
    inner_spec,
    int64,
    make,
    seeds,
)
from graphc.tf.data.specs import TensorSpec
from graphc.tf.data.tracing import trace, trace_with_state

Transformation = Callable[[Dataset], Dataset]
_INT64 = TensorSpec((), dtypes.int64)


def map_and_batch(
    map_func: Function,
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError("Pass only one of num_parallel_batches and num_parallel_calls.")
    calls = AUTOTUNE if num_parallel_calls is None else num_parallel_calls
    return lambda dataset: dataset.map(map_func, calls).batch(batch_size, drop_remainder)


map_and_batch_with_legacy_function = map_and_batch


def parallel_interleave(
    map_func: Function,
    cycle_length: Any,
    block_length: Any = 1,
    sloppy: Any = False,
    buffer_output_elements: Any = None,
    prefetch_input_elements: Any = None,
) -> Transformation:
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length, cycle_length)


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def unbatch() -> Transformation:
    return Dataset.unbatch


def enumerate_dataset(start: Any = 0) -> Transformation:
    return lambda dataset: dataset.enumerate(start)


def ignore_errors() -> Transformation:
    return lambda dataset: dataset._then(ordering.IgnoreErrorsDataset)


def take_while(predicate: Function) -> Transformation:
    return lambda dataset: dataset._choose(mapping.TakeWhileDataset, predicate)


def unique() -> Transformation:
    return lambda dataset: dataset._then(ordering.UniqueDataset)


def prefetch_to_device(device: str, buffer_size: Any = None) -> Transformation:
    return lambda dataset: dataset.prefetch(buffer_size)


def copy_to_device(target_device: str, source_device: str = "/cpu:0") -> Transformation:
    return lambda dataset: dataset


def parse_example_dataset(features: Any, num_parallel_calls: Any = 1) -> Transformation:
    from graphc.tf.input.parsing import parse_example

    return lambda dataset: dataset.map(lambda serialized: parse_example(serialized, features))


def scan(initial_state: Any, scan_func: Function) -> Transformation:
    def apply(dataset: Dataset) -> Dataset:
        state, initial = specs.pack(initial_state)
        f, (_, spec) = trace_with_state(scan_func, state, dataset.element_spec, lambda x: x[0])
        return dataset._then(mapping.ScanDataset, initial, f.captures, spec=spec, f=f)

    return apply


def group_by_window(
    key_func: Function,
    reduce_func: Function,
    window_size: Any = None,
    window_size_func: Function | None = None,
) -> Transformation:
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Must pass either window_size or window_size_func.")
    size_of = window_size_func or (lambda key: window_size)

    def apply(dataset: Dataset) -> Dataset:
        key = dataset._trace(lambda *element: int64(key_func(*element)))
        reduce = trace(reduce_func, (_INT64, DatasetSpec(dataset.element_spec)))
        size = trace(lambda key: int64(size_of(key)), _INT64)
        if not (_INT64.is_compatible_with(key.specs) and _INT64.is_compatible_with(size.specs)):
            raise ValueError("`key_func` and `window_size_func` must return a tf.int64 scalar.")
        return dataset._then(
            mapping.GroupByWindowDataset,
            *(x.subgraph.captures for x in (key, reduce, size)),
            spec=inner_spec(reduce, "reduce_func"),
            key_func=key.subgraph,
            reduce_func=reduce.subgraph,
            window_size_func=size.subgraph,
        )

    return apply


def bucket_by_sequence_length(
    element_length_func: Function,
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: bool = False,
) -> Transformation:
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("len(bucket_batch_sizes) must equal len(bucket_boundaries) + 1")

    def bucket_of(*element: Any) -> Tensor:
        has_passed = int64(element_length_func(*element)) >= int64(list(bucket_boundaries))
        return math.reduce_sum(math.cast(has_passed, dtypes.int64))

    def size_of(bucket: Tensor) -> Tensor:
        return arrays.gather(int64(list(bucket_batch_sizes)), bucket)

    def batch(bucket: Tensor, window: Dataset) -> Dataset:
        if no_padding:
            return window.batch(size_of(bucket), drop_remainder)
        shapes = window.output_shapes if padded_shapes is None else padded_shapes
        if pad_to_bucket_boundary:  # The last bucket has no boundary, so this fails for it.
            longest = arrays.gather(int64(list(bucket_boundaries)), bucket) - 1
            flat = [
                TensorSpec(x).shape.as_list() for x in specs.leaves(window.element_spec, shapes)
            ]
            filled = [[longest if n is None else n for n in shape] for shape in flat]
            shapes = specs.rebuild(window.element_spec, filled)
        return window.padded_batch(size_of(bucket), shapes, padding_values, drop_remainder)

    return group_by_window(bucket_of, batch, window_size_func=size_of)


def Counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64) -> Dataset:
    first, each = convert_to_tensor(start, dtype), convert_to_tensor(step, dtype)
    return Dataset.range(dtypes.int64.max).map(lambda n: first + each * math.cast(n, dtype))


def RandomDataset(seed: Any = None) -> Dataset:
    return make(sources.RandomDataset, _INT64, *seeds(seed))


def choose_from_datasets(datasets: Sequence[Dataset], choice_dataset: Dataset) -> Dataset:
    if choice_dataset.element_spec != _INT64:
        raise TypeError("`choice_dataset` must be a dataset of scalar `tf.int64` tensors.")
    spec = datasets[0].element_spec
    for dataset in datasets:
        spec = specs.covering(spec, dataset.element_spec, "The datasets")
    handles = [x._variant_tensor for x in datasets]
    return choice_dataset._then(combining.DirectedInterleaveDataset, handles, spec=spec)


def sample_from_datasets(
    datasets: Sequence[Dataset], weights: Any = None, seed: Any = None
) -> Dataset:
    if not isinstance(weights, Dataset):
        weights = convert_to_tensor([1.0] * len(datasets) if weights is None else weights)
        weights.shape.assert_is_compatible_with([len(datasets)])
        weights = Dataset.from_tensor_slices(weights[None]).repeat()

    def choose(weights: Tensor, seeds: Tensor) -> Tensor:
        return random.stateless_multinomial(math.log(weights)[None], 1, seeds)[0, 0]

    choices = Dataset.zip((weights, RandomDataset(seed).batch(2, drop_remainder=True))).map(choose)
    return choose_from_datasets(datasets, choices)


def get_single_element(dataset: Dataset) -> Any:
    spec = dataset.element_spec
    tensors = iterators.DatasetToSingleElement(dataset._variant_tensor, **specs.attributes(spec))
    return specs.unpack(spec, tensors)


def cardinality(dataset: Dataset) -> Tensor:
    return iterators.DatasetCardinality(dataset._variant_tensor)


def get_structure(dataset_or_iterator: specs.HasElements) -> Any:
    return dataset_or_iterator.element_spec
