"""`tf.data.Iterator`, and iterating over a dataset from Python."""

from __future__ import annotations

import copy
from collections import abc
from typing import TYPE_CHECKING, Any, Self, cast

from graphc.graph import dtypes, errors, structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.graph import get_default_session, name_scope
from graphc.graph.session import Session
from graphc.graph.sparse import SparseTensor, SparseTensorValue
from graphc.graph.subgraph import Subgraph, ancestors
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.data import blocks, iterators
from graphc.ops.data.functions import Function
from graphc.ops.input.hosting import Site
from graphc.tf.data import specs

if TYPE_CHECKING:
    from graphc.eager.graph import EagerGraph
    from graphc.tf.data.dataset import Dataset


class Iterator(specs.HasElements):
    def __init__(self, resource: Tensor, element_spec: Any) -> None:
        self._iterator_resource, self.element_spec = resource, element_spec
        self._initializer: Operation | None = None
        # Made now, because programs ask for it after they have finalised the graph.
        self._string_handle = iterators.IteratorToStringHandle(resource)

    @staticmethod
    def from_structure(
        output_types: Any,
        output_shapes: Any = None,
        shared_name: str | None = None,
        output_classes: Any = None,
    ) -> Iterator:
        spec = specs.from_legacy(output_types, output_shapes, output_classes)
        return Iterator(
            iterators.IteratorV2(shared_name=shared_name, **specs.attributes(spec)), spec
        )

    @staticmethod
    def from_string_handle(
        string_handle: Any, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        spec = specs.from_legacy(output_types, output_shapes, output_classes)
        handle = convert_to_tensor(string_handle, dtypes.string)
        return Iterator(
            iterators.IteratorFromStringHandleV2(handle, **specs.attributes(spec)), spec
        )

    @property
    def initializer(self) -> Operation:
        if self._initializer is None:
            raise ValueError("Iterator does not have an initializer.")
        return self._initializer

    def make_initializer(self, dataset: Dataset, name: str | None = None) -> Operation:
        specs.covering(self.element_spec, dataset.element_spec, "The iterator and the dataset")
        pairs = zip(*map(specs.leaves, (self.element_spec, dataset.element_spec)), strict=True)
        if not all(own.is_compatible_with(other) for own, other in pairs):
            raise TypeError(
                f"Expected output shapes compatible with {self.output_shapes}, "
                f"but got a dataset with the output shapes {dataset.output_shapes}."
            )
        with name_scope(name, "make_initializer", [self._iterator_resource]) as scope:
            inputs = dataset._variant_tensor, self._iterator_resource
            return iterators.MakeIterator(*inputs, name=scope)

    def get_next(self, name: str | None = None) -> Any:
        attributes = specs.attributes(self.element_spec)
        tensors = iterators.IteratorGetNext(self._iterator_resource, name=name, **attributes)
        return specs.unpack(self.element_spec, tensors)

    def string_handle(self, name: str | None = None) -> Tensor:
        if name is None:
            return self._string_handle
        return iterators.IteratorToStringHandle(self._iterator_resource, name=name)


def _factory(dataset: Dataset) -> Subgraph:
    """A function of no arguments that gives the dataset."""
    factory = Subgraph(dataset._variant_tensor.graph)
    factory.close([dataset._variant_tensor])
    return factory


class EagerIterator(specs.HasElements):
    """A dataset's elements as eager tensors."""

    def __init__(self, dataset: Dataset) -> None:
        self._graph = graph = cast("EagerGraph", dataset._variant_tensor.graph)
        if not graph.is_eager:
            raise RuntimeError("This iterator needs eager execution: see tf.enable_eager_execution")
        if "_session" not in vars(dataset):
            # Its compiled functions and its count of shuffles go when the dataset does.
            vars(dataset)["_session"] = session = copy.copy(graph.session)
            session.store = session.store.nested()
        graph.recorder.settle()
        self.element_spec = dataset.element_spec
        self._elements = iterate(dataset, vars(dataset)["_session"])

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        self._graph.recorder.end_step()
        return self._as_tensors(next(self._elements))

    next = __next__

    def _as_tensors(self, element: Any) -> Any:
        if isinstance(element, SparseTensorValue):
            return SparseTensor(*map(self._as_tensors, element))
        if structure.is_nested(element):
            return structure.rebuild(element, map(self._as_tensors, structure.children(element)))
        return self._graph.recorder.tensor(element)

    def get_next(self, name: str | None = None) -> Any:
        try:
            return next(self)
        except StopIteration:
            raise errors.OutOfRangeError(None, None, "End of sequence") from None


def make_one_shot_iterator(dataset: Dataset) -> Any:
    handle = dataset._variant_tensor
    if handle.graph.is_eager:
        return EagerIterator(dataset)
    for op in ancestors([handle.op], lambda _: True):
        if op.type == "Placeholder":
            raise ValueError(
                f"Failed to create a one-shot iterator for a dataset that depends on '{op.name}', "
                "which nothing could feed. Use `make_initializable_iterator()` instead."
            )
    with handle.graph.as_default():
        attributes = specs.attributes(dataset.element_spec)
        resource = iterators.OneShotIterator(dataset_factory=_factory(dataset), **attributes)
        return Iterator(resource, dataset.element_spec)


def make_initializable_iterator(dataset: Dataset, shared_name: str | None = None) -> Iterator:
    with dataset._variant_tensor.graph.as_default():
        attributes = specs.attributes(dataset.element_spec)
        resource = iterators.IteratorV2(shared_name=shared_name, **attributes)
        initializer = iterators.MakeIterator(dataset._variant_tensor, resource)
        iterator = Iterator(resource, dataset.element_spec)
    iterator._initializer = initializer
    return iterator


def values_of(dataset: blocks.Dataset, element_spec: Any) -> abc.Iterator[Any]:
    flat, cursor = specs.leaves(element_spec), blocks.Cursor(dataset.open())
    for element in iter(cursor.next, None):
        arrays = [spec.unpack_array(x) for spec, x in zip(flat, element, strict=True)]
        yield specs.rebuild(element_spec, arrays)


def iterate(dataset: Dataset, session: Session | None) -> abc.Iterator[Any]:
    handle = dataset._variant_tensor
    session = session or get_default_session()
    if session is None or session.graph is not handle.graph:
        session = Session(graph=handle.graph)
    factory = session.store.shared_object(handle, lambda: _factory(dataset))
    (made,) = Function(Site(handle.op, session.store), factory, [])()
    return values_of(made.item(), dataset.element_spec)


def get_output_types(dataset_or_iterator: specs.HasElements) -> Any:
    return dataset_or_iterator.output_types


def get_output_shapes(dataset_or_iterator: specs.HasElements) -> Any:
    return dataset_or_iterator.output_shapes


def get_output_classes(dataset_or_iterator: specs.HasElements) -> Any:
    return dataset_or_iterator.output_classes
