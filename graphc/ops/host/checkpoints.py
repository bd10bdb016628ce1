"""The ops of a Saver.

A variable that the step does not otherwise use passes between its storage and the file directly.
So saving and restoring take no second copy of a model, and compile no code for its tensors.
"""

from __future__ import annotations

import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from graphc import ir
from graphc.graph import dtypes, errors, file_errors
from graphc.graph.lowering import Context
from graphc.graph.registry import OpDef, op, unknown_shapes
from graphc.graph.shapes import TensorShape
from graphc.graph.store import Store
from graphc.graph.tensor import Operation, Tensor
from graphc.ir import Value
from graphc.ops.basic import call_with_any_rank
from graphc.ops.host.calls import as_text, map_elements

if TYPE_CHECKING:
    from graphc.formats.checkpoints import Reader, Region

_COPIES = ("Identity", "ReadVariableOp")
_ASSIGNMENTS = ("Assign", "AssignVariableOp")
# Smaller tensors are not worth handing to another thread.
_THREAD_BYTES = 1 << 20
_MAX_THREADS = 8


@contextlib.contextmanager
def reporting(at: Operation | None = None) -> Iterator[Any]:
    """Gives the package of the formats, and turns its failures into TensorFlow's errors."""
    from graphc.formats import checkpoints  # It loads protobuf.

    def failure(kind: type[errors.OpError], error: Exception) -> Exception:
        return kind(None, at, errors.located(str(error), at.origin if at else None))

    try:
        with file_errors.reporting():
            yield checkpoints
    except checkpoints.MissingKeyError as error:
        raise failure(errors.NotFoundError, error) from None
    except NotImplementedError as error:
        raise failure(errors.UnimplementedError, error) from None
    except ValueError as error:
        raise failure(errors.InvalidArgumentError, error) from None


def _texts(array: ir.Array) -> list[str]:
    return list(map(as_text, array.ravel().tolist()))


def _path(array: ir.Array) -> str:
    return file_errors.local(array.item())


def _variables_at_rest(context: Context, tensors: Sequence[Tensor]) -> list[Operation | None]:
    """For each tensor, the variable that it just reads, if the step leaves that unchanged."""
    fed = context.plan.fed
    written = {x for op in context.plan.operations for x in op.writes}

    def source(tensor: Tensor) -> Operation | None:
        while tensor.op.type in _COPIES and tensor not in fed:
            tensor = tensor.op.inputs[0]
        is_at_rest = tensor.is_live and tensor not in fed and tensor.op not in written
        return tensor.op if is_at_rest and context.start_value(tensor.op) else None

    return list(map(source, tensors))


def _save(writer: str, context: Context, arguments: Sequence[Value], data: Sequence[Value]) -> None:
    """`arguments` are the path, the names and the slices."""
    at, store = context.op, context.store
    variables = _variables_at_rest(context, at.inputs[len(at.inputs) - len(data) :])

    def save(path: ir.Array, names: ir.Array, specs: ir.Array, *computed: ir.Array) -> list[Any]:
        remaining = iter(computed)
        arrays = [store.get(x) if x else next(remaining) for x in variables]
        with reporting(at) as formats:
            if not names.size == specs.size == len(arrays):
                raise ValueError(f"{len(arrays)} tensors need as many names and slices")
            parts = map(formats.Part.of, _texts(names), arrays, _texts(specs))
            getattr(formats, writer)(_path(path), parts)
        return []

    computed = [value for value, variable in zip(data, variables, strict=True) if not variable]
    ir.host_call(at.type, save, [*arguments, *computed], [], effect=True)


def _no_slices(names: Value) -> Value:
    return ir.broadcast_to(ir.constant(np.array(b"", object)), names.shape)


def _file_op(name: str, signature: str, shapes: Any) -> Callable[[Callable[..., Any]], OpDef]:
    return op(name, signature, shapes=shapes, differentiable=False, touches_files=True)


@_file_op("SaveV2", "string, string, string, *dtypes ->", unknown_shapes)
def SaveV2(
    prefix: Value,
    tensor_names: Value,
    shape_and_slices: Value,
    tensors: list[Value],
    *,
    context: Context,
) -> None:
    _save("write_bundle", context, [prefix, tensor_names, shape_and_slices], tensors)


@_file_op("SaveSlices", "string, string, string, *T ->", unknown_shapes)
def SaveSlices(
    filename: Value,
    tensor_names: Value,
    shapes_and_slices: Value,
    data: list[Value],
    *,
    context: Context,
) -> None:
    _save("write_legacy", context, [filename, tensor_names, shapes_and_slices], data)


@_file_op("Save", "string, string, *T ->", unknown_shapes)
def Save(filename: Value, tensor_names: Value, data: list[Value], *, context: Context) -> None:
    _save("write_legacy", context, [filename, tensor_names, _no_slices(tensor_names)], data)


def _absorb_assignments(context: Context) -> list[Operation | None]:
    """For each result of the op, the assignment that it can do itself, since nothing else looks."""
    users = context.plan.users

    def absorb(tensor: Tensor) -> Operation | None:
        chain = []
        while len(users[tensor]) == 1 and (user := users[tensor][0]):
            chain.append(user)
            if user.type in _ASSIGNMENTS and user.inputs[0] is user.writes[0].outputs[0]:
                uses = [use for x in (user.inputs[0], *user.outputs) for use in users[x]]
                if uses != [user]:
                    break
                context.absorbed.update(chain)
                return user
            if user.type != "Identity":
                break
            tensor = user.outputs[0]
        return None

    return [None if context.op.subgraph else absorb(x) for x in context.op.outputs]


def _region(reader: Reader, name: str, spec: str, tensor: Tensor) -> tuple[Region | None, Any]:
    """What to read for `tensor`, and its shape."""
    whole = reader.find(name).shape
    if reader.dtype(name) != tensor.dtype.numpy:
        stored = dtypes.as_dtype(reader.dtype(name)).name
        raise ValueError(f"{name} is {stored} in the checkpoint, but {tensor.dtype.name} here")
    if not spec:
        return None, whole
    from graphc.formats.checkpoints import slices

    shape, region = slices.parse_spec(spec)
    if shape != whole:
        raise ValueError(f"{name} has the shape {list(whole)} in the checkpoint, not {list(shape)}")
    return region, slices.sizes(slices.box(region, shape))


def _check_fit(assignment: Operation, old: ir.Array | None, name: str, shape: Any) -> None:
    declared = assignment.inputs[0].shape
    wanted = TensorShape(old.shape) if old is not None and assignment.type == "Assign" else declared
    is_checked = assignment.type != "Assign" or assignment.attributes["validate_shape"]
    if is_checked and not wanted.is_compatible_with(shape):
        raise ValueError(
            f"Assign requires shapes of both tensors to match: {assignment.inputs[0].op.name} has "
            f"the shape {wanted}, but {name} in the checkpoint has {TensorShape(shape)}"
        )


class _Job(NamedTuple):
    run: Callable[[], Any]
    bytes: int = 0


def _run_all(jobs: Sequence[_Job]) -> list[Any]:
    """Reading and checking release the GIL, so large tensors go side by side."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        waiting = [pool.submit(run).result if size > _THREAD_BYTES else run for run, size in jobs]
        return [finish() for finish in waiting]


def _reading(
    reader: Reader, name: str, spec: str, tensor: Tensor, assignment: Operation | None, store: Store
) -> _Job:
    """A job that reads and checks one tensor, and gives a job that delivers it."""
    region, shape = _region(reader, name, spec, tensor)
    variable = assignment and assignment.writes[0]
    old = store.get(variable) if variable else None
    fits_in_place = old is not None and old.shape == shape
    if assignment and not fits_in_place:
        _check_fit(assignment, old, name, shape)

    def overwrite(load: Callable[[], object], variable: Operation) -> None:
        load()
        store.overwritten(variable)

    def read() -> _Job:
        if variable and old is not None and fits_in_place:
            load = reader.loader(name, region, old)
            return _Job(functools.partial(overwrite, load, variable), old.nbytes)
        values = reader.read(name, region)
        return _Job(lambda: store.adopt(variable, values) if variable else values)

    return _Job(read, math.prod(shape) * tensor.dtype.size)


def _restore_all(reader: Reader, wanted: Iterable[Any], store: Store) -> list[ir.Array]:
    """Gives the tensors that no assignment takes. No variable changes until all have been checked."""
    small, jobs = [], []
    for name, spec, tensor, assignment in wanted:
        old = store.get(assignment.writes[0]) if assignment and not spec else None
        if old is not None and (values := reader.read_small(name, old)) is not None:
            small.append((assignment.writes[0], old, values))
        else:
            jobs.append(_reading(reader, name, spec, tensor, assignment, store))
    deliveries = _run_all(jobs)
    for variable, old, values in small:
        old[...] = values
        store.overwritten(variable)
    return [x for x in _run_all(deliveries) if x is not None]


def _restore(context: Context, *arguments: Value) -> list[Any]:
    """`arguments` are the path, the names and the slices."""
    at, store, assignments = context.op, context.store, _absorb_assignments(context)

    def restore(path: ir.Array, names: ir.Array, specs: ir.Array) -> list[ir.Array]:
        with (
            reporting(at) as formats,
            contextlib.closing(formats.open_checkpoint(_path(path))) as x,
        ):
            if not names.size == specs.size == len(at.outputs):
                raise ValueError(f"{len(at.outputs)} tensors need as many names and slices")
            wanted = zip(_texts(names), _texts(specs), at.outputs, assignments, strict=True)
            return _restore_all(x, wanted, store)

    returned = [x for x, taken in zip(at.outputs, assignments, strict=True) if not taken]
    values = iter(call_with_any_rank(at.type, restore, arguments, returned, effect=True))
    return [ir.constant(False) if taken else next(values) for taken in assignments]


@_file_op("RestoreV2", "string, string, string -> *dtypes", unknown_shapes)
def RestoreV2(
    prefix: Value, tensor_names: Value, shape_and_slices: Value, *, context: Context
) -> list[Any]:
    return _restore(context, prefix, tensor_names, shape_and_slices)


@_file_op("RestoreSlice", "string, string, string -> dt", unknown_shapes)
def RestoreSlice(
    file_pattern: Value,
    tensor_name: Value,
    shape_and_slice: Value,
    *,
    context: Context,
    preferred_shard: int = -1,
) -> list[Any]:
    return _restore(context, file_pattern, tensor_name, shape_and_slice)


@_file_op("Restore", "string, string -> dt", unknown_shapes)
def Restore(
    file_pattern: Value, tensor_name: Value, *, context: Context, preferred_shard: int = -1
) -> list[Any]:
    return _restore(context, file_pattern, tensor_name, _no_slices(tensor_name))


@_file_op("MergeV2Checkpoints", "string, string ->", unknown_shapes)
def MergeV2Checkpoints(
    checkpoint_prefixes: Value,
    destination_prefix: Value,
    *,
    context: Context,
    delete_old_dirs: bool = True,
    allow_missing_files: bool = False,
) -> None:
    at = context.op

    def merge(prefixes: ir.Array, destination: ir.Array) -> list[Any]:
        sources = [file_errors.local(x) for x in prefixes.flat]
        sources = [x for x in sources if not allow_missing_files or os.path.exists(f"{x}.index")]
        with reporting(at) as formats:
            formats.merge_bundles(sources, _path(destination))
        for source in sources if delete_old_dirs else ():
            with contextlib.suppress(OSError):  # It holds something else too.
                Path(source).parent.rmdir()
        return []

    ir.host_call(at.type, merge, [checkpoint_prefixes, destination_prefix], [], effect=True)


@op("ShardedFilename", "string, int32, int32 -> string")
def ShardedFilename(basename: Value, shard: Value, num_shards: Value) -> Value:
    operands = [basename, shard, num_shards]
    return map_elements("ShardedFilename", lambda *parts: b"%s-%05d-of-%05d" % parts, operands)


@op("ShardedFilespec", "string, int32 -> string")
def ShardedFilespec(basename: Value, num_shards: Value) -> Value:
    operands = [basename, num_shards]
    return map_elements("ShardedFilespec", lambda *parts: b"%s-?????-of-%05d" % parts, operands)
