"""`tf.saved_model.load_v2`: a SavedModel's signatures as Python functions."""

from __future__ import annotations

from pathlib import Path
from types import MappingProxyType
from typing import Any

from graphc.graph.conversion import convert_to_tensor
from graphc.graph.file_errors import local
from graphc.graph.graph import get_default_graph
from graphc.graph.tensor import Tensor
from graphc.graph.variable import Variable
from graphc.models.saved_model import file
from graphc.models.saved_model.loading import Tags
from graphc.models.saved_model.signatures import Signature
from graphc.tf.saved_model.inlining import Inliner


class SignatureFunction:
    """Takes the inputs by their keys, or a lone one by position. Gives a dict of the outputs.

    With a graph's tensors it adds ops to that graph. With anything else it runs at once.
    """

    def __init__(self, model: file.SavedModel, signature: Signature, inliner: Inliner) -> None:
        self._model, self._signature, self._inliner = model, signature, inliner
        self.inputs = list(signature.inputs.values())
        self.outputs = list(signature.outputs.values())
        self.structured_input_signature = (), dict(signature.inputs)
        self.structured_outputs = dict(signature.outputs)

    def __call__(self, /, *arguments: Any, **named: Any) -> dict[str, Any]:
        name, inputs = self._signature.name, self._signature.inputs
        if len(arguments) == len(inputs) == 1 and not named:
            named = dict(zip(inputs, arguments, strict=True))
        elif arguments:
            raise TypeError(f"the signature {name!r} takes its inputs by name: {list(inputs)}")
        required = {key for key, x in inputs.items() if x.op.type != "PlaceholderWithDefault"}
        if not required <= named.keys() <= inputs.keys():
            raise TypeError(f"the signature {name!r} takes {list(inputs)}, not {list(named)}")
        feeds = {inputs[key]: value for key, value in named.items()}
        is_eager = get_default_graph().is_eager
        if not is_eager and any(isinstance(x, Tensor | Variable) for x in named.values()):
            return self._inliner.call(self._signature, feeds)
        arrays = {
            x: value.numpy() if hasattr(value, "numpy") else value for x, value in feeds.items()
        }
        results = self._model.session.run(self._signature.outputs, arrays)
        return {key: convert_to_tensor(x) if is_eager else x for key, x in results.items()}


class LoadedModel:
    def __init__(self, model: file.SavedModel) -> None:
        self.graph = model.session.graph
        self.tensorflow_version = model.tensorflow_version
        inliner = Inliner(model)
        self.signatures = MappingProxyType(
            {name: SignatureFunction(model, x, inliner) for name, x in model.signatures.items()}
        )


def load_v2(export_dir: Any, tags: Tags = None, *, allow_files: bool = False) -> LoadedModel:
    """With `allow_files`, the model's ops may touch other files than its assets."""
    model = file.read(Path(local(export_dir)), tags=tags)
    model.session.allow_files = allow_files
    return LoadedModel(model)
