"""Making variables' initialisers read a checkpoint."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphc.graph.file_errors import local, reporting
from graphc.graph.graph import init_scope
from graphc.graph.shapes import TensorShape
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.tf import arrays, basic, initializers
from graphc.tf.train import bias_pairs, saveables
from graphc.tf.train.checkpoint_readers import CheckpointReader, checkpoint_prefix
from graphc.tf.variables import state


class VocabInfo(NamedTuple):
    """The files that say which word each row, or with `axis=1` each column, stands for."""

    new_vocab: Any
    new_vocab_size: int
    num_oov_buckets: int
    old_vocab: Any
    old_vocab_size: int = -1
    backup_initializer: Any = None
    axis: int = 0


def _whole_shape(variable: Variable) -> TensorShape:
    part = saveables.slice_of(variable)
    return TensorShape(part.full_shape) if part else variable.shape


def _initialize_with(variable: Variable, value: Tensor) -> None:
    variable.initial_value = value
    variable.initializer = saveables.VariableSaveable(variable, "").restore([value], None)


class _Source:
    def __init__(self, ckpt_dir_or_file: Any) -> None:
        self.prefix = checkpoint_prefix(ckpt_dir_or_file)
        self.shapes = CheckpointReader(self.prefix).get_variable_to_shape_map()

    def shape(self, name: str) -> list[int]:
        if name not in self.shapes:
            raise ValueError(f"Tensor {name} is not found in the checkpoint {self.prefix}")
        return self.shapes[name]

    def _tensor(self, spec: saveables.SaveSpec, shape: Any) -> Tensor:
        (value,) = saveables.restored_tensors(self.prefix, [spec], "checkpoint_initializer")
        value.set_shape(shape)
        return value

    def initialize(self, name: str, parts: Sequence[Variable]) -> None:
        if name not in self.shapes and bias_pairs.single_name(name) in self.shapes:
            (pair,) = parts
            value = bias_pairs.read(CheckpointReader(self.prefix), name, pair.op.name)
            with pair.graph.as_default(), init_scope():
                _initialize_with(pair, basic.constant(value))
            return
        for variable in parts:
            if not _whole_shape(variable).is_compatible_with(self.shape(name)):
                raise ValueError(
                    f"Shape of variable {variable.name} ({_whole_shape(variable)}) doesn't match "
                    f"with shape of tensor {name} ({self.shape(name)}) from checkpoint reader."
                )
            (spec,) = saveables.VariableSaveable(variable, name).specs
            with variable.graph.as_default(), init_scope():
                shape = variable.shape if spec.slice_spec else self.shape(name)
                _initialize_with(variable, self._tensor(spec, shape))

    def initialize_by_word(self, name: str, parts: Sequence[Variable], info: VocabInfo) -> None:
        """Words that the old vocabulary lacks, and the buckets, get the backup initialiser."""
        shape, axis = self.shape(name), info.axis
        old = {word: at for at, word in enumerate(_words(info.old_vocab, info.old_vocab_size))}
        new = _words(info.new_vocab, info.new_vocab_size)
        sources = np.array([old.get(word, -1) for word in new] + [-1] * info.num_oov_buckets)
        if sources.max(initial=-1) >= shape[axis]:
            raise ValueError(f"{info.old_vocab} has more words than {name}, of shape {shape}")
        missing = int((sources < 0).sum())
        sources[sources < 0] = shape[axis] + np.arange(missing)
        with parts[0].graph.as_default(), init_scope():
            saved = self._tensor(saveables.SaveSpec(parts[0], "", name), shape)
            backup = info.backup_initializer or initializers.zeros()
            fresh = backup([*shape[:axis], missing, *shape[axis + 1 :]], dtype=saved.dtype)
            whole = arrays.gather(arrays.concat([saved, fresh], axis), sources, axis=axis)
            whole.set_shape(_whole_shape(parts[0]))
            for variable in parts:
                part = saveables.slice_of(variable)
                value = arrays.slice(whole, part.var_offset, part.var_shape) if part else whole
                _initialize_with(variable, value)


def _words(path: Any, count: int) -> list[bytes]:
    with reporting(), open(local(path), "rb") as file:
        words = file.read().removeprefix(b"\xef\xbb\xbf").splitlines()
    if len(words) < count:
        raise ValueError(f"{os.fspath(path)} has {len(words)} words, not {count}")
    return words if count < 0 else words[:count]


def init_from_checkpoint(ckpt_dir_or_file: Any, assignment_map: Mapping[str, Any]) -> None:
    """From a name in the checkpoint to a variable or its name, or from "scope/" to "scope/"."""
    source = _Source(ckpt_dir_or_file)
    named = saveables.by_saved_name(state.global_variables() + state.local_variables())
    for old, new in sorted(assignment_map.items()):
        if not isinstance(new, str) or new in named:
            source.initialize(old, named[new] if isinstance(new, str) else saveables.parts_of(new))
            continue
        if not old.endswith("/"):
            raise ValueError(f"There is no variable {new!r}; to map a scope, end {old!r} with '/'")
        scope = new[: new.rfind("/") + 1].lstrip("/")
        for name in sorted(x for x in named if x.startswith(scope)):
            source.initialize(old.lstrip("/") + name.removeprefix(scope), named[name])


def warm_start(
    ckpt_to_initialize_from: Any,
    vars_to_warm_start: Any = ".*",
    var_name_to_vocab_info: Mapping[str, VocabInfo] | None = None,
    var_name_to_prev_var_name: Mapping[str, str] | None = None,
) -> None:
    """One pattern chooses among trainable variables, and a list of them among all."""
    vocabularies, renamed = var_name_to_vocab_info or {}, var_name_to_prev_var_name or {}
    if isinstance(vars_to_warm_start, str | None):
        chosen: list[Any] = state.trainable_variables(vars_to_warm_start)
    else:
        chosen = [
            state.global_variables(x) if isinstance(x, str) else x for x in vars_to_warm_start
        ]
    named, source = saveables.by_saved_name(chosen), _Source(ckpt_to_initialize_from)
    if unknown := {*vocabularies, *renamed} - named.keys():
        raise ValueError(f"These are not among the variables to warm-start: {sorted(unknown)}")
    for name, parts in named.items():
        if name in vocabularies:
            source.initialize_by_word(renamed.get(name, name), parts, vocabularies[name])
        elif vars_to_warm_start is not None:
            source.initialize(renamed.get(name, name), parts)
