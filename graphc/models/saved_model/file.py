"""A SavedModel as a model, whose inputs and outputs are those of one signature."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphc.formats import saved_models
from graphc.formats.saved_models import DEFAULT_SERVING_SIGNATURE_DEF_KEY
from graphc.graph.graph import Graph
from graphc.graph.subgraph import ancestors, walk
from graphc.graph.tensor import Operation, Tensor
from graphc.models import checkpoint_file, graph_def_file
from graphc.models.model import Model
from graphc.models.saved_model.loading import Tags, find_file, load_into, read_meta_graph
from graphc.models.saved_model.signatures import Signature, functions_of, ports
from graphc.models.sessions import ModelSession
from graphc.models.survey import Survey
from graphc.ops.basic import Identity


@dataclass
class SavedModel(Model):
    """Run any of its signatures with `session.run(signature.outputs, feeds)`."""

    signatures: dict[str, Signature] = field(default_factory=dict)
    # The one that gives the model's inputs and outputs, if it has been settled.
    chosen: Signature | None = None
    # The variables that the checkpoint has, and whether each is trainable.
    restored: dict[Operation, bool] = field(default_factory=dict)
    meta_graph_tags: list[str] = field(default_factory=list)
    tensorflow_version: str = ""

    def choose(self, signature: Signature) -> None:
        self.chosen, self.inputs = signature, list(dict.fromkeys(signature.inputs.values()))
        self.outputs, self.names = [], dict(signature.inputs)
        for key, x in signature.outputs.items():
            # Each key needs a tensor of its own, for results to be named after it.
            self.names[key] = Identity(x) if x in {*self.inputs, *self.outputs} else x
            self.outputs.append(self.names[key])

    def tensor(self, name: str) -> Tensor:
        """An input and an output may have one key."""
        inputs = self.chosen.inputs if self.chosen else {}
        return inputs[name] if name in inputs else super().tensor(name)

    def name_of(self, element: Tensor | Operation) -> str:
        inputs = self.chosen.inputs if self.chosen else {}
        return next((key for key in inputs if inputs[key] is element), super().name_of(element))

    def needed(self) -> list[Operation]:
        roots = [x.op for each in self.signatures.values() for x in each.outputs.values()]
        roots += [*self.session.startup, *(x.op for x in self.outputs)]
        return list(walk(ancestors(roots, lambda _: True)))

    def how_to_choose(self, option: str) -> str:
        listed = f"choose a signature among {', '.join(self.signatures)}, or "
        return listed * bool(self.signatures) + super().how_to_choose(option)


def _chosen(offered: dict[str, Any], name: str | None) -> str | None:
    if name is None:
        default = next(iter(offered)) if len(offered) == 1 else DEFAULT_SERVING_SIGNATURE_DEF_KEY
        return default if default in offered else None
    if name not in offered:
        raise ValueError(f"the model has no signature {name!r}, but {', '.join(offered) or 'none'}")
    return name


def read(
    path: Path,
    signature: str | None = None,
    tags: Tags = None,
    graph: Graph | None = None,
    config: Any = None,
) -> SavedModel:
    file = find_file(path)
    meta, session = read_meta_graph(file, tags), ModelSession(graph or Graph(), config)
    offered = functions_of(meta)
    signature = _chosen(offered, signature)
    if taken := [x.name for x in meta.graph_def.node if x.name in session.graph]:
        raise ValueError(f"the graph to load {path} into already has an op named {taken[0]!r}")
    loaded = load_into(session, meta, file, None, keep_collection=lambda key: False)
    session.startup += loaded.main_ops
    session.trusted = loaded.trusted
    model = SavedModel(
        session,
        [] if offered else checkpoint_file.predictions(session.graph),
        signatures={name: Signature.read(name, x, session.graph) for name, x in offered.items()},
        restored=loaded.restored,
        meta_graph_tags=saved_models.tags_of(meta),
        tensorflow_version=meta.meta_info_def.tensorflow_version,
    )
    if signature is not None:
        model.choose(model.signatures[signature])
    session.freeze(model.needed())
    return model


def survey(path: Path, signature: str | None = None, tags: Tags = None) -> Survey:
    meta = read_meta_graph(find_file(path), tags)
    offered, found = functions_of(meta), graph_def_file.survey_of(meta.graph_def)
    version = (
        f"TensorFlow {meta.meta_info_def.tensorflow_version}, "
        f"tags {','.join(saved_models.tags_of(meta)) or 'none'}"
    )
    name = _chosen(offered, signature)
    if offered:
        proto = saved_models.SignatureDef() if name is None else offered[name]
        found = found._replace(inputs=ports(proto.inputs), outputs=ports(proto.outputs))
        version += "\nsignatures: " + ", ".join(x + " (shown)" * (x == name) for x in offered)
    return found._replace(version=version)
