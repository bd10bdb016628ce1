"""`tf.data.Dataset`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from graphc.graph import dtypes
from graphc.graph.conversion import constant_value, convert_to_tensor
from graphc.graph.registry import OpDef
from graphc.graph.shapes import TensorShape
from graphc.graph.sparse import shape_from_tensor
from graphc.graph.tensor import Tensor
from graphc.ops.data import (
    batching,
    combining,
    interleaving,
    mapping,
    ordering,
    prefetching,
    sources,
)
from graphc.ops.data.iterators import ReduceDataset
from graphc.tf import arrays, math
from graphc.tf.data import generators, iterators, specs
from graphc.tf.data.options import Options
from graphc.tf.data.specs import SparseTensorSpec, TensorSpec
from graphc.tf.data.tracing import Traced, trace, trace_with_state
from graphc.tf.random.seeds import get_seed

AUTOTUNE = -1
Function = Callable[..., Any]


class DatasetSpec(TensorSpec):
    """That of a dataset that is an element of another."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        super().__init__(dataset_shape, dtypes.variant)
        self.element_spec, self.value_type = element_spec, Dataset

    def with_shape(self, shape: Any) -> TensorSpec:
        if TensorShape(shape).rank != 0:
            raise TypeError("Datasets cannot be batched. Use flat_map to batch each of them.")
        return self

    def __repr__(self) -> str:
        return f"DatasetSpec({self.element_spec})"

    def pack(self, value: Any) -> Tensor:
        return value._variant_tensor

    def unpack(self, tensor: Tensor) -> Any:
        return Dataset(tensor, self.element_spec)

    def unpack_array(self, array: Any) -> Any:
        return iterators.values_of(array.item(), self.element_spec)


def int64(value: Any) -> Tensor:
    """Any integer will do, since programs feed sizes as int32 too."""
    tensor = convert_to_tensor(value, preferred_dtype=dtypes.int64)
    return math.cast(tensor, dtypes.int64) if tensor.dtype.is_integer else tensor


def seeds(seed: Any) -> list[Any]:
    """With only a graph seed, all datasets get the same. `seed` may be a tensor."""
    if isinstance(seed, Tensor):
        return [get_seed(0)[0] or 87654321, int64(seed)]
    return [x or 0 for x in get_seed(seed)]


def make(op: OpDef, element_spec: Any, *inputs: Any, **attributes: Any) -> Dataset:
    described = {k: v for k, v in specs.attributes(element_spec).items() if k in op.keywords}
    return Dataset(op(*inputs, **described, **attributes), element_spec)


def inner_spec(traced: Traced, what: str) -> Any:
    if not isinstance(traced.specs, DatasetSpec):
        raise TypeError(f"`{what}` must return a `Dataset` object.")
    return traced.specs.element_spec


def _padded_shape(shape: Any, spec: TensorSpec) -> tuple[Tensor, TensorShape]:
    if type(spec) is not TensorSpec:
        raise TypeError("Batching of padded sparse tensors is not currently supported")
    if not isinstance(shape, Tensor):
        sizes = shape.as_list() if isinstance(shape, TensorShape) else shape
        sizes = [getattr(x, "value", x) for x in (sizes if hasattr(sizes, "__len__") else [sizes])]
        shape = arrays.stack([int64(-1 if x is None else x) for x in sizes]) if sizes else int64([])
    static = shape_from_tensor(shape := int64(shape))
    if None not in (static.rank, spec.shape.rank) and static.rank != spec.shape.rank:
        raise ValueError(
            f"The padded shape {static} does not fit a component of shape {spec.shape}"
        )
    return shape, static


class Dataset(specs.HasElements):
    def __init__(self, variant_tensor: Tensor, element_spec: Any) -> None:
        self._variant_tensor, self.element_spec = variant_tensor, element_spec
        self._options = Options()

    @property
    def _type_spec(self) -> DatasetSpec:
        return DatasetSpec(self.element_spec)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} shapes: {self.output_shapes}, types: {self.output_types}>"

    def _then(self, op: OpDef, *inputs: Any, spec: Any = None, **attributes: Any) -> Dataset:
        spec = self.element_spec if spec is None else spec
        following = make(op, spec, self._variant_tensor, *inputs, **attributes)
        following._options = self._options
        return following

    def _trace(self, function: Function) -> Traced:
        with self._variant_tensor.graph.as_default():
            return trace(function, self.element_spec)

    # Sources

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        return make(sources.TensorDataset, *specs.pack(tensors))

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        return make(sources.TensorSliceDataset, *specs.pack_rows(tensors))

    @staticmethod
    def from_sparse_tensor_slices(sparse_tensor: Any) -> Dataset:
        return Dataset.from_tensor_slices(sparse_tensor).map(lambda row: tuple(row.components()))

    @staticmethod
    def from_generator(
        generator: Function, output_types: Any, output_shapes: Any = None, args: Any = None
    ) -> Dataset:
        if not callable(generator):
            raise TypeError("`generator` must be callable.")
        spec = specs.from_legacy(output_types, output_shapes)
        generate = generators.converting(generator, spec)
        return make(
            sources.PyGeneratorDataset, spec, () if args is None else args, generate=generate
        )

    @staticmethod
    def range(*args: Any) -> Dataset:
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Invalid arguments to RangeDataset: {args}")
        bounds = [*[0] * (len(args) == 1), *args, 1][:3]
        return make(sources.RangeDataset, TensorSpec((), dtypes.int64), *map(int64, bounds))

    @staticmethod
    def zip(datasets: Any) -> Dataset:
        parts = specs.leaves(datasets)
        if not all(isinstance(x, Dataset) for x in parts):
            raise TypeError(
                "`Dataset.zip()` takes datasets nested in tuples and dicts, not in lists."
            )
        spec = specs.map_leaves(lambda x: x.element_spec, datasets)
        return make(combining.ZipDataset, spec, [x._variant_tensor for x in parts])

    @staticmethod
    def list_files(file_pattern: Any, shuffle: bool | None = None, seed: Any = None) -> Dataset:
        from graphc.tf.data.readers import existing_files

        names = existing_files(file_pattern)
        files = Dataset.from_tensor_slices(names)
        return (
            files
            if shuffle is not None and not shuffle
            else files.shuffle(arrays.size(names), seed)
        )

    # Order

    def concatenate(self, dataset: Dataset) -> Dataset:
        spec = specs.covering(self.element_spec, dataset.element_spec, "Datasets to concatenate")
        return self._then(combining.ConcatenateDataset, dataset._variant_tensor, spec=spec)

    def enumerate(self, start: Any = 0) -> Dataset:
        return Dataset.zip((Dataset.range(start, dtypes.int64.max), self))

    def repeat(self, count: Any = None) -> Dataset:
        return self._then(ordering.RepeatDataset, int64(-1 if count is None else count))

    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: bool | None = None
    ) -> Dataset:
        return self._then(
            ordering.ShuffleDataset,
            int64(buffer_size),
            *seeds(seed),
            reshuffle_each_iteration=reshuffle_each_iteration,
        )

    def take(self, count: Any) -> Dataset:
        return self._then(ordering.TakeDataset, int64(count))

    def skip(self, count: Any) -> Dataset:
        return self._then(ordering.SkipDataset, int64(count))

    def shard(self, num_shards: Any, index: Any) -> Dataset:
        return self._then(ordering.ShardDataset, int64(num_shards), int64(index))

    def cache(self, filename: Any = "") -> Dataset:
        return self._then(ordering.CacheDataset, filename)

    def prefetch(self, buffer_size: Any) -> Dataset:
        size = AUTOTUNE if buffer_size is None else buffer_size
        return self._then(prefetching.PrefetchDataset, int64(size))

    # Batches

    def _batched(self, batch_size: Any, drop_remainder: Any, element_spec: Any) -> Any:
        size = constant_value(batch_size) if constant_value(drop_remainder) else None
        leading = TensorShape([None if size is None else int(size)])
        return specs.map_leaves(lambda x: x.with_shape(leading.concatenate(x.shape)), element_spec)

    def batch(self, batch_size: Any, drop_remainder: Any = False) -> Dataset:
        spec = self._batched(batch_size, drop_remainder, self.element_spec)
        inputs = int64(batch_size), drop_remainder
        if not any(isinstance(x, SparseTensorSpec) for x in specs.leaves(spec)):
            return self._then(batching.BatchDatasetV2, *inputs, spec=spec)
        # Unpacking joins the sparse tensors of a batch.
        packed = self._batched(*inputs, specs.map_leaves(lambda x: x.packed, self.element_spec))
        batches = self._then(batching.BatchDatasetV2, *inputs, spec=packed)
        return batches.map(lambda *parts: specs.unpack(spec, specs.leaves(parts)))

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
    ) -> Dataset:
        flat = specs.leaves(self.element_spec)
        given = self.output_shapes if padded_shapes is None else padded_shapes
        shapes = list(map(_padded_shape, specs.leaves(self.element_spec, given), flat))
        fills = ["" if x.dtype == dtypes.string else x.dtype.numpy.type() for x in flat]
        if padding_values is not None:
            fills = specs.leaves(self.element_spec, padding_values)
        padded = [x.with_shape(shape) for x, (_, shape) in zip(flat, shapes, strict=True)]
        return self._then(
            batching.PaddedBatchDatasetV2,
            int64(batch_size),
            [tensor for tensor, _ in shapes],
            [convert_to_tensor(fill, x.dtype) for fill, x in zip(fills, flat, strict=True)],
            drop_remainder,
            spec=self._batched(
                batch_size, drop_remainder, specs.rebuild(self.element_spec, padded)
            ),
        )

    def unbatch(self) -> Dataset:
        flat = specs.leaves(self.element_spec)
        if any(x.shape.rank == 0 for x in flat):
            raise ValueError("Cannot unbatch an input with scalar components.")
        spec = specs.map_leaves(lambda x: x.with_shape(x.shape[1:]), self.element_spec)
        is_dense = all(type(x) is TensorSpec for x in flat)
        rows = self if is_dense else self.map(lambda *parts: tuple(specs.pack_rows(parts)[1]))
        return rows._then(batching.UnbatchDataset, spec=spec)

    def window(
        self, size: Any, shift: Any = None, stride: Any = 1, drop_remainder: Any = False
    ) -> Dataset:
        sizes = map(int64, (size, size if shift is None else shift, stride))
        spec = specs.map_leaves(DatasetSpec, self.element_spec)
        return self._then(batching.WindowDataset, *sizes, drop_remainder, spec=spec)

    # Functions

    def map(self, map_func: Function, num_parallel_calls: Any = None) -> Dataset:
        f, spec = self._trace(map_func)
        if num_parallel_calls is None:
            return self._then(mapping.MapDataset, f.captures, spec=spec, f=f)
        calls = math.cast(num_parallel_calls, dtypes.int32)
        return self._then(mapping.ParallelMapDataset, f.captures, calls, spec=spec, f=f)

    map_with_legacy_function = map

    def _choose(self, op: OpDef, predicate: Function) -> Dataset:
        f, spec = self._trace(predicate)
        if type(spec) is not TensorSpec or not spec.is_compatible_with(TensorSpec((), dtypes.bool)):
            raise ValueError("`predicate` must return a scalar boolean tensor.")
        return self._then(op, f.captures, predicate=f)

    def filter(self, predicate: Function) -> Dataset:
        return self._choose(mapping.FilterDataset, predicate)

    filter_with_legacy_function = filter

    def flat_map(self, map_func: Function) -> Dataset:
        f, _ = traced = self._trace(map_func)
        return self._then(
            mapping.FlatMapDataset, f.captures, spec=inner_spec(traced, "map_func"), f=f
        )

    def interleave(
        self,
        map_func: Function,
        cycle_length: Any = AUTOTUNE,
        block_length: Any = 1,
        num_parallel_calls: Any = None,
    ) -> Dataset:
        f, _ = traced = self._trace(map_func)
        op, inputs = interleaving.InterleaveDataset, [int64(cycle_length), int64(block_length)]
        if num_parallel_calls is not None:
            op, inputs = (
                interleaving.ParallelInterleaveDatasetV2,
                [*inputs, int64(num_parallel_calls)],
            )
        return self._then(op, f.captures, *inputs, spec=inner_spec(traced, "map_func"), f=f)

    def reduce(self, initial_state: Any, reduce_func: Function) -> Any:
        state, initial = specs.pack(initial_state)
        f, result = trace_with_state(reduce_func, state, self.element_spec, lambda x: x)
        loose = specs.covering(state, result, "The states")
        inputs = self._variant_tensor, initial, f.captures
        return specs.unpack(loose, ReduceDataset(*inputs, f=f, **specs.attributes(loose)))

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        if not isinstance(dataset := transformation_func(self), Dataset):
            raise TypeError(f"`transformation_func` must return a Dataset. Got {dataset}.")
        return dataset

    def options(self) -> Options:
        return self._options

    def with_options(self, options: Options) -> Dataset:
        dataset = Dataset(self._variant_tensor, self.element_spec)
        dataset._options = self._options.merge(options)
        return dataset

    # Iteration

    def make_one_shot_iterator(self) -> iterators.Iterator:
        return iterators.make_one_shot_iterator(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> iterators.Iterator:
        return iterators.make_initializable_iterator(self, shared_name)

    def as_numpy_iterator(self, session: Any = None) -> Iterator[Any]:
        """Its elements as arrays. It adds no op, and needs `session` only for variables and tables."""
        return iterators.iterate(self, session)

    def __iter__(self) -> Iterator[Any]:
        is_eager = self._variant_tensor.graph.is_eager
        return iterators.EagerIterator(self) if is_eager else self.as_numpy_iterator()
