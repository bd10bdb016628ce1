"""`contrib.predictor`: one signature of a model, as a function from a dict to a dict."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphc.formats.saved_models import DEFAULT_SERVING_SIGNATURE_DEF_KEY, SERVING, SignatureDef
from graphc.graph.file_errors import local
from graphc.graph.graph import Graph
from graphc.graph.session import Session
from graphc.graph.tensor import Tensor
from graphc.models.saved_model import file
from graphc.models.saved_model.signatures import Signature
from graphc.tf import train


class Predictor:
    def __init__(
        self, session: Session, feeds: Mapping[str, Tensor], fetches: Mapping[str, Tensor]
    ) -> None:
        self.session, self.graph = session, session.graph
        self.feed_tensors, self.fetch_tensors = dict(feeds), dict(fetches)

    def __call__(self, input_dict: Mapping[str, Any]) -> Any:
        if unexpected := input_dict.keys() - self.feed_tensors.keys():
            raise ValueError(
                f"Got unexpected keys in input_dict: {unexpected}\nexpected: {set(self.feed_tensors)}"
            )
        feeds = {self.feed_tensors[key]: x for key, x in input_dict.items() if x is not None}
        return self.session.run(self.fetch_tensors, feeds)

    def __repr__(self) -> str:
        return f"Predictor with feed tensors {self.feed_tensors} and fetch_tensors {self.fetch_tensors}"


def from_saved_model(
    export_dir: Any,
    signature_def_key: str | None = None,
    signature_def: Any = None,
    input_names: Mapping[str, str] | None = None,
    output_names: Mapping[str, str] | None = None,
    tags: str | None = None,
    graph: Graph | None = None,
    config: Any = None,
    *,
    allow_files: bool = False,
) -> Predictor:
    if (input_names is None) != (output_names is None):
        raise ValueError("input_names and output_names must be given together.")
    if sum(x is not None for x in (signature_def_key, signature_def, input_names)) > 1:
        raise ValueError("Give at most one of signature_def_key, signature_def and input_names.")
    if input_names is not None and output_names is not None:
        infos = [{k: {"name": x} for k, x in side.items()} for side in (input_names, output_names)]
        signature_def = SignatureDef(inputs=infos[0], outputs=infos[1])
    key = None if signature_def else signature_def_key or DEFAULT_SERVING_SIGNATURE_DEF_KEY
    model = file.read(Path(local(export_dir)), key, tags or SERVING, graph, config)
    model.session.allow_files = allow_files
    signature = (
        model.signatures[key] if key else Signature.read("", signature_def, model.session.graph)
    )
    return Predictor(model.session, signature.inputs, signature.outputs)


def from_estimator(
    estimator: Any,
    serving_input_receiver_fn: Any,
    output_key: str | None = None,
    graph: Graph | None = None,
    config: Any = None,
) -> Predictor:
    with (graph or Graph()).as_default() as graph:
        receiver = serving_input_receiver_fn()
        train.get_or_create_global_step()
        spec = estimator.model_fn(receiver.features, None, "infer", estimator.config)
        if (key := output_key or DEFAULT_SERVING_SIGNATURE_DEF_KEY) not in spec.export_outputs:
            raise ValueError(f"The model has no output {key!r}, only {list(spec.export_outputs)}")
        signature_def = spec.export_outputs[key].as_signature_def(receiver.receiver_tensors)
        signature = Signature.read(key, signature_def, graph)
        creator = train.ChiefSessionCreator(spec.scaffold, "", config, estimator.model_dir)
        return Predictor(creator.create_session(), signature.inputs, signature.outputs)
