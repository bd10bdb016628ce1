"""`tf.queue`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphc.graph import structure
from graphc.graph.conversion import convert_to_tensor
from graphc.graph.dtypes import as_dtype, int64
from graphc.graph.graph import name_scope
from graphc.graph.registry import OpDef
from graphc.graph.shapes import Dimension, TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.ops.input import queues
from graphc.tf import arrays
from graphc.tf.random.seeds import seed_attributes


def _as_shapes(shapes: Any, count: int) -> list[TensorShape] | None:
    if shapes is None:
        return None
    sizes = int | Dimension | None
    is_single = isinstance(shapes, TensorShape) or all(isinstance(x, sizes) for x in shapes)
    found = [TensorShape(x) for x in ([shapes] if is_single else shapes)]
    if len(found) != count:
        raise ValueError(f"There must be a shape for each of the {count} dtypes, not {found}")
    return found


class Components:
    """What each element of a queue or a staging area holds."""

    def __init__(self, dtypes: Any, shapes: Any, names: Any) -> None:
        self.dtypes = [as_dtype(x).base_dtype for x in structure.as_list(dtypes)]
        self._shapes = _as_shapes(shapes, len(self.dtypes))
        self.shapes = self._shapes or [TensorShape(None) for _ in self.dtypes]
        self.names = None if names is None else structure.as_list(names)
        if self.names is not None and len(self.names) != len(self.dtypes):
            raise ValueError("There must be a name for each dtype.")

    def _inputs(self, values: Any, leading: int = 0) -> list[Tensor]:
        if isinstance(values, Mapping) != bool(self.names) or (
            self.names and sorted(values) != sorted(self.names)
        ):
            raise ValueError(
                f"Pass a dict if and only if there are names, with the keys {self.names}"
            )
        values = [values[x] for x in self.names] if self.names else structure.as_list(values)
        if len(values) != len(self.dtypes):
            raise ValueError(f"Expected {len(self.dtypes)} components, but got {len(values)}")
        tensors = [
            convert_to_tensor(x, dtype, f"component_{at}")
            for at, (x, dtype) in enumerate(zip(values, self.dtypes, strict=True))
        ]
        for tensor, shape in zip(tensors, self.shapes, strict=True):
            tensor.shape.with_rank_at_least(leading)[leading:].assert_is_compatible_with(shape)
        return tensors

    def _outputs(self, tensors: Sequence[Tensor], leading: Sequence[None] = ()) -> Any:
        for tensor, shape in zip(tensors, self.shapes, strict=True):
            tensor.set_shape(TensorShape(leading).concatenate(shape))
        if self.names:
            return dict(zip(self.names, tensors, strict=True))
        return tensors[0] if len(tensors) == 1 else list(tensors)


class QueueBase(Components):
    def __init__(self, dtypes: Any, shapes: Any, names: Any, queue_ref: Tensor) -> None:
        super().__init__(dtypes, shapes, names)
        self.queue_ref = queue_ref

    def _create(self, op: OpDef, dtypes: Any, shapes: Any, names: Any, **attributes: Any) -> None:
        Components.__init__(self, dtypes, shapes, names)
        pads = op is queues.PaddingFIFOQueueV2
        if not all(
            x.rank is not None if pads else x.is_fully_defined() for x in self._shapes or ()
        ):
            raise ValueError(
                f"All shapes must {'have a rank' if pads else 'be fully defined'}: {shapes}"
            )
        self.queue_ref = op(component_types=self.dtypes, shapes=self._shapes or [], **attributes)

    @staticmethod
    def from_list(index: Any, queues: Sequence[QueueBase]) -> QueueBase:
        if not queues or not all(isinstance(x, QueueBase) for x in queues):
            raise TypeError("A list of queues expected")
        first, shapes = queues[0], queues[0].shapes
        for other in queues:
            if (other.dtypes, other.names) != (first.dtypes, first.names):
                raise TypeError("Queues do not have matching component dtypes and names.")
            shapes = list(map(TensorShape.most_specific_compatible_shape, shapes, other.shapes))
        chosen = arrays.gather(arrays.stack([x.queue_ref for x in queues]), index)
        return QueueBase(first.dtypes, shapes, first.names, chosen)

    @property
    def name(self) -> str:
        return self.queue_ref.op.name

    def _named(self, name: str | None, action: str) -> str:
        return name or f"{self.name.rpartition('/')[2]}_{action}"

    def _enqueue(self, op: OpDef, vals: Any, name: str, leading: int) -> Operation:
        with name_scope(name, values=[self.queue_ref]) as scope:
            return op(self.queue_ref, self._inputs(vals, leading), name=scope)

    def enqueue(self, vals: Any, name: str | None = None) -> Operation:
        return self._enqueue(queues.QueueEnqueueV2, vals, self._named(name, "enqueue"), 0)

    def enqueue_many(self, vals: Any, name: str | None = None) -> Operation:
        return self._enqueue(queues.QueueEnqueueManyV2, vals, self._named(name, "EnqueueMany"), 1)

    def _dequeue(self, op: OpDef, name: str, *count: Any) -> Any:
        tensors = op(self.queue_ref, *count, component_types=self.dtypes, name=name)
        return self._outputs(tensors, [None] * len(count))

    def dequeue(self, name: str | None = None) -> Any:
        return self._dequeue(queues.QueueDequeueV2, self._named(name, "Dequeue"))

    def dequeue_many(self, n: Any, name: str | None = None) -> Any:
        return self._dequeue(queues.QueueDequeueManyV2, self._named(name, "DequeueMany"), n)

    def dequeue_up_to(self, n: Any, name: str | None = None) -> Any:
        return self._dequeue(queues.QueueDequeueUpToV2, self._named(name, "DequeueUpTo"), n)

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        name = self._named(name, "Close")
        return queues.QueueCloseV2(
            self.queue_ref, cancel_pending_enqueues=cancel_pending_enqueues, name=name
        )

    def is_closed(self, name: str | None = None) -> Tensor:
        return queues.QueueIsClosedV2(self.queue_ref, name=self._named(name, "Is_Closed"))

    def size(self, name: str | None = None) -> Tensor:
        return queues.QueueSizeV2(self.queue_ref, name=self._named(name, "Size"))


class FIFOQueue(QueueBase):
    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "fifo_queue",
    ) -> None:
        options = {"capacity": capacity, "shared_name": shared_name, "name": name}
        self._create(queues.FIFOQueueV2, dtypes, shapes, names, **options)


class PaddingFIFOQueue(QueueBase):
    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "padding_fifo_queue",
    ) -> None:
        options = {"capacity": capacity, "shared_name": shared_name, "name": name}
        self._create(queues.PaddingFIFOQueueV2, dtypes, shapes, names, **options)


class RandomShuffleQueue(QueueBase):
    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str = "random_shuffle_queue",
    ) -> None:
        options = {"capacity": capacity, "shared_name": shared_name, "name": name}
        options |= {"min_after_dequeue": min_after_dequeue, **seed_attributes(seed)}
        self._create(queues.RandomShuffleQueueV2, dtypes, shapes, names, **options)


class PriorityQueue(QueueBase):
    """An element's first component is its priority, an int64. The lowest leaves first."""

    def __init__(
        self,
        capacity: int,
        types: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "priority_queue",
    ) -> None:
        options = {"capacity": capacity, "shared_name": shared_name, "name": name}
        self._create(queues.PriorityQueueV2, types, shapes, None, **options)
        all_shapes = self._shapes and [TensorShape([]), *self._shapes]
        super().__init__([int64, *self.dtypes], all_shapes, names, self.queue_ref)
