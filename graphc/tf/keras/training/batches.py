"""The user's data, in any of its forms, as batches for a model's placeholders."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphc.graph import errors, structure
from graphc.graph.sparse import SparseTensor
from graphc.graph.tensor import Tensor, any_symbolic
from graphc.tf import data
from graphc.tf.data.iterators import iterate
from graphc.tf.keras import backend as K
from graphc.tf.keras import losses, utils
from graphc.tf.keras.training.objective import Endpoint, Ranks, fed_inputs, per_output
from graphc.tf.keras.training.workers import Workers

# Rows are shuffled and converted this many bytes at a time: few calls, and they stay in cache.
_CHUNK_BYTES = 2**18
_SAME_SHAPE = (losses.mse, losses.binary_crossentropy, losses.categorical_crossentropy)


def _as_array(x: Any) -> Any:
    """Arrays on disk and sparse matrices stay as they are."""
    is_kept = hasattr(x, "shape") and not (hasattr(x, "to_numpy") or hasattr(x, "numpy"))
    x = x if is_kept else np.asarray(x)
    return x.tocsr() if hasattr(x, "tocsr") else x


def _is_numbers(x: Any) -> bool:
    return isinstance(x, list | tuple) and not hasattr(next(iter(x), None), "shape")


def arrays_of(given: Any) -> Any:
    """A nest of arrays. Nested lists of numbers are one array."""
    if not structure.is_nested(given) or (_is_numbers(given) and not isinstance(given, tuple)):
        return _as_array(given)
    return structure.rebuild(given, map(arrays_of, structure.children(given)))


def _listed(given: Any, names: Sequence[str], what: str) -> list[Any]:
    """An array for each name."""
    if not names:
        return []
    if isinstance(given, Mapping):
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"No data provided for {missing}. The {what}s are {list(names)}.")
        given = [given[name] for name in names]
    elif len(names) == 1 and isinstance(given, list | tuple):
        is_wrapped = len(given) == 1 and hasattr(given[0], "shape")
        given = given if is_wrapped else [given]
    elif isinstance(given, tuple) and any(isinstance(x, Mapping | tuple) for x in given):
        given = structure.flatten(given)
    found = [] if given is None else structure.as_list(given)
    if len(found) != len(names):
        raise ValueError(
            f"Error when checking model {what}: expected an array for each of {list(names)}, "
            f"but got {len(found)}."
        )
    return list(map(_as_array, found))


def _checked(array: Any, sizes: Any, name: str, what: str) -> Any:
    if sizes is None:
        return array
    if len(array.shape) == 1 and len(sizes) == 2:
        array = np.asarray(array)[:, None]
    pairs = zip(sizes[1:], array.shape[1:], strict=False)
    if len(sizes) != len(array.shape) or any(x not in (None, y) for x, y in pairs):
        raise ValueError(
            f"Error when checking {what}: expected {name} to have shape {sizes}, "
            f"but got an array of shape {array.shape}"
        )
    return array


def _target(y: Any, endpoint: Endpoint) -> Any:
    sizes = endpoint.output.shape.sizes
    if sizes is None:
        return y
    if len(y.shape) == 1 or (
        endpoint.uses(losses.sparse_categorical_crossentropy) and len(y.shape) == len(sizes) - 1
    ):
        y = np.asarray(y)[..., None]
    if endpoint.uses(losses.categorical_crossentropy) and y.shape[-1] == 1:
        raise ValueError(
            f"The target of {endpoint.name} has shape {y.shape}, but categorical_crossentropy needs "
            "one-hot rows. Use to_categorical, or the loss sparse_categorical_crossentropy."
        )
    if endpoint.uses(losses.sparse_categorical_crossentropy):
        return _checked(y, (*sizes[:-1], 1), endpoint.name, "target")
    return _checked(y, sizes, endpoint.name, "target") if endpoint.uses(*_SAME_SHAPE) else y


def _weights(y: Any, by_sample: Any, by_class: Any, endpoint: Endpoint) -> Any:
    if by_sample is not None:
        by_sample = np.asarray(by_sample)
        if (
            by_sample.ndim != 1 + endpoint.is_temporal
            or by_sample.shape != y.shape[: by_sample.ndim]
        ):
            raise ValueError(
                f"The sample weights of {endpoint.name} have shape {by_sample.shape}, and its target "
                f'{y.shape}. Weights for each step go with sample_weight_mode="temporal".'
            )
    if by_class is None:
        return by_sample
    if len(y.shape) > 2:
        raise ValueError("`class_weight` is not supported for targets of 3 or more dimensions.")
    table = by_class if isinstance(by_class, Mapping) else dict(enumerate(by_class))
    y = np.asarray(y).reshape(len(y), -1)
    classes, positions = np.unique(y.argmax(1) if y.shape[1] > 1 else y[:, 0], return_inverse=True)
    if missing := [x for x in classes.tolist() if x not in table]:
        raise ValueError(f"The classes {missing} are in the data, but not in `class_weight`.")
    weights = np.array([table[x] for x in classes.tolist()])[positions]
    return weights if by_sample is None else weights * by_sample


def _spread(given: Any, names: list[str], what: str) -> list[Any]:
    """Weights for each output. Those of a lone output need no list or dict round them."""
    if given is None:
        return [None] * len(names)
    if isinstance(given, Mapping):
        is_bare = not any(isinstance(key, str) for key in given)
    else:
        is_bare = not isinstance(given, list | tuple) or np.isscalar(next(iter(given), None))
    if is_bare and len(names) > 1:
        raise TypeError(f"With the outputs {names}, `{what}` must be a list or a dict by name.")
    return [given] if is_bare else per_output(given, names, what)


class Batch(NamedTuple):
    """`arrays` are the inputs, the targets and the weights."""

    arrays: Sequence[Any]
    ranks: Ranks


def as_feed(array: Any, placeholder: Any) -> Any:
    if isinstance(placeholder, SparseTensor):
        if not hasattr(array, "tocoo"):
            return array
        found = array.tocoo()
        return np.stack([found.row, found.col], 1), found.data, found.shape
    array = array.toarray() if hasattr(array, "toarray") else array
    return np.asarray(array, placeholder.dtype.numpy, order="C")


class Reader:
    """Checks data against a model, which it builds first if need be. Prediction has no targets."""

    def __init__(
        self,
        model: Any,
        has_targets: bool,
        class_weight: Any = None,
        workers: Workers | None = None,
    ) -> None:
        self.model, self.has_targets, self.class_weight = model, has_targets, class_weight
        self.workers = workers or Workers()

    def batch(self, x: Any, y: Any = None, sample_weight: Any = None) -> Batch:
        if self.model.inputs is None:
            self.model._set_inputs(structure.map_structure(_as_matrix, arrays_of(x)))
        inputs = fed_inputs(self.model)
        given = _listed(x, [name for name, _ in inputs], "input")
        arrays = [
            array
            if isinstance(each, SparseTensor)
            else _checked(array, each.shape.sizes, name, "input")
            for array, (name, each) in zip(given, inputs, strict=True)
        ]
        batch = (
            self._with_targets(arrays, y, sample_weight) if self.has_targets else Batch(arrays, ())
        )
        if len(counts := {x.shape[0] for x in batch.arrays}) > 1:
            raise ValueError(
                f"All arrays must have the same number of samples, not {sorted(counts)}."
            )
        return batch

    def _with_targets(self, inputs: list[Any], y: Any, sample_weight: Any) -> Batch:
        endpoints = self.model._objective().endpoints
        names = [x.name for x in endpoints]
        given = iter(_listed(y, [x.name for x in endpoints if x.target is None], "target"))
        targets = [_target(next(given), x) if x.target is None else None for x in endpoints]
        by_sample = _spread(sample_weight, names, "sample_weight")
        by_class = _spread(self.class_weight, names, "class_weight")
        weights = list(map(_weights, targets, by_sample, by_class, endpoints))
        ranks = tuple(
            (None if y is None else len(y.shape), None if w is None else w.ndim)
            for y, w in zip(targets, weights, strict=True)
        )
        return Batch([x for x in (*inputs, *targets, *weights) if x is not None], ranks)

    def element(self, item: Any) -> Batch:
        """Of a generator or a dataset."""
        if not isinstance(item, tuple) and not (self.has_targets and isinstance(item, list)):
            return self.batch(item)
        if not 1 <= len(item) <= 3:
            raise ValueError(
                f"Expected (x, y) or (x, y, sample_weight), but got {len(item)} items."
            )
        return self.batch(*item)


def _as_matrix(x: Any) -> Any:
    return np.asarray(x)[:, None] if len(x.shape) == 1 else x


class Source:
    """`epoch()` gives groups of batches that feed one function: a `Batch` and its batch size."""

    steps: int | None
    samples: int | None = None

    def epoch(self) -> Iterable[tuple[Batch, int | None]]:
        raise NotImplementedError

    def end_epoch(self) -> None:
        pass

    def restart(self) -> None:
        """Go back to the first batch, if that can be done."""

    def __str__(self) -> str:
        if self.samples:
            return f"{self.samples} samples"
        return f"{self.steps} steps" if self.steps else "all batches"


class Arrays(Source):
    samples: int

    def __init__(self, whole: Batch, size: int, steps: int | None, shuffle: Any) -> None:
        self.whole, self.size, self.shuffle = whole, size, shuffle
        self.samples = count = whole.arrays[0].shape[0]
        if not count:
            raise ValueError("The data is empty.")
        self.steps = steps or -(-count // size)
        row = sum(8 * int(np.prod(x.shape[1:])) for x in whole.arrays)
        self._chunk = size * (
            1 if shuffle == "batch" else max(1, _CHUNK_BYTES // max(1, row * size))
        )
        self._passes = self._forever() if steps else None

    def restart(self) -> None:
        self._passes = self._passes and self._forever()

    def split(self, share: float, steps: int | None, other_steps: int | None) -> list[Arrays]:
        """The first rows, and the last `share` of them."""
        (arrays, ranks), end = self.whole, int(self.samples * (1 - share))
        return [
            Arrays(Batch([x[:end] for x in arrays], ranks), self.size, steps, self.shuffle),
            Arrays(Batch([x[end:] for x in arrays], ranks), self.size, other_steps, False),
        ]

    def _one_pass(self, chunk: int) -> Iterator[tuple[Batch, int | None]]:
        starts = np.arange(0, self.samples, chunk)
        order = (
            np.random.permutation(self.samples)
            if self.shuffle and self.shuffle != "batch"
            else None
        )
        for start in np.random.permutation(starts) if self.shuffle == "batch" else starts:
            rows = slice(start, start + chunk)
            taken = [x[rows] if order is None else _rows(x, order[rows]) for x in self.whole.arrays]
            yield Batch(taken, self.whole.ranks), self.size

    def _forever(self) -> Iterator[tuple[Batch, int | None]]:
        while True:
            yield from self._one_pass(self.size)

    def epoch(self) -> Iterable[tuple[Batch, int | None]]:
        if self._passes:
            return itertools.islice(self._passes, self.steps)
        return self._one_pass(self._chunk)


def _rows(x: Any, rows: Any) -> Any:
    if isinstance(x, np.ndarray):
        return x.take(rows, 0) if x.flags.c_contiguous else x[rows]
    ascending, positions = np.unique(rows, return_inverse=True)  # Files are read forward.
    return x[ascending][positions]


class Stream(Source):
    """With `steps`, each epoch goes on where the last one stopped. Without, each starts over."""

    def __init__(self, items: Any, reader: Reader, steps: int | None) -> None:
        self.items, self.reader, self.steps = items, reader, steps
        self._position: Iterator[Any] | None = None
        if reader.model.inputs is None:  # Callbacks expect the model to be built.
            self._position = self._open()
            first = list(itertools.islice(self._position, 1))
            self._position = itertools.chain(first, self._position)
            for item in first:
                reader.element(item)

    def _open(self) -> Iterator[Any]:
        return iter(self.items)

    def epoch(self) -> Iterable[tuple[Batch, int | None]]:
        position = self._position or self._open()
        self._position = position if self.steps else None
        return ((self.reader.element(x), None) for x in itertools.islice(position, self.steps))

    def restart(self) -> None:
        self._position = None


class Indexed(Stream):
    def __init__(self, items: Any, reader: Reader, steps: int | None, shuffle: Any) -> None:
        self._shuffle, self._sequence, self._has_ended = shuffle, items, False
        super().__init__(items, reader, steps or len(items))

    def _open(self) -> Iterator[Any]:
        while order := list(range(len(self._sequence))):
            if self._shuffle:
                random.shuffle(order)
            items = self.reader.workers.items(self._sequence, order)
            for count, item in enumerate(items, 1):
                self._has_ended = count == len(order)
                yield item
            self.end_epoch()

    def end_epoch(self) -> None:
        if self._has_ended:
            self._has_ended = False
            self._sequence.on_epoch_end()


class Elements(Stream):
    def _open(self) -> Iterator[Any]:
        return iterate(self.items, K.get_session([self.items._variant_tensor]))


def _values_of(tensors: Sequence[Any]) -> Iterator[Any]:
    """What each run gives for the tensors in a nest, until their input ends."""
    leaves = structure.flatten(tensors)
    fetches = {at: x for at, x in enumerate(leaves) if isinstance(x, Tensor)}
    session = K.get_session(fetches.values())
    while True:
        try:
            found = session.run(fetches)
        except errors.OutOfRangeError:
            return
        yield structure.pack_sequence_as(tensors, [found.get(at, x) for at, x in enumerate(leaves)])


def _holds_tensors(x: Any) -> bool:
    items = structure.children(x) if structure.is_nested(x) else [x]
    return any_symbolic(itertools.islice(items, 1))


def source_of(
    reader: Reader,
    data_set: Sequence[Any],
    batch_size: int | None,
    steps: int | None,
    shuffle: Any = False,
) -> Source:
    """`data_set` is `x`, with `y` and the sample weights if there are any."""
    x, *rest = data_set
    if isinstance(x, utils.Sequence | Iterator | data.Dataset | data.Iterator):
        if batch_size is not None or any(each is not None for each in rest):
            raise ValueError(
                f"A {type(x).__name__} gives whole batches, so `y`, `sample_weight` and "
                "`batch_size` cannot go with it."
            )
        if isinstance(x, utils.Sequence):
            return Indexed(x, reader, steps, shuffle)
        if isinstance(x, data.Dataset):
            return Elements(x, reader, steps)
        return Stream(
            _values_of(x.get_next()) if isinstance(x, data.Iterator) else x, reader, steps
        )
    is_symbolic = any(map(_holds_tensors, data_set))
    if is_symbolic or not (whole := reader.batch(*data_set)).arrays:
        if steps is None:
            raise ValueError("When the data comes from tensors, give the number of steps.")
        items = _values_of(tuple(data_set)) if is_symbolic else itertools.repeat(tuple(data_set))
        return Stream(items, reader, steps)
    fixed = (reader.model.inputs[0].shape.sizes or [None])[0]
    if fixed and batch_size not in (None, fixed):
        raise ValueError(f"The model takes batches of {fixed}, but batch_size is {batch_size}.")
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"batch_size must be positive, but is {batch_size}")
    even = steps and -(-whole.arrays[0].shape[0] // steps)
    return Arrays(whole, batch_size or fixed or even or 32, steps, shuffle)
