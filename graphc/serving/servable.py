"""One version of a model, loaded: a function for each of its signatures."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphc.formats.saved_models import DEFAULT_SERVING_SIGNATURE_DEF_KEY, SignatureDef, TensorInfo
from graphc.graph import errors
from graphc.graph.tensor import Tensor
from graphc.models.formats import format_of, open_model
from graphc.models.model import Model
from graphc.models.saved_model.file import SavedModel
from graphc.models.tensors import make_ndarray, shape_proto
from graphc.serving.failures import failure
from graphc.serving.functions import Function
from graphc.serving.messages import messages
from graphc.serving.options import Options

_SUFFIXES = (".onnx", ".pb", ".pbtxt", ".h5", ".hdf5", ".keras")


def model_in(path: Path) -> Path | None:
    """`path` if it is a model, or else the one model file in that folder."""
    try:
        format_of(path)
    except ValueError:
        files = [x for x in path.iterdir() if x.is_file() and not x.name.startswith(".")]
        found = [x for x in files if x.suffix.lower() in _SUFFIXES and x.name != "fingerprint.pb"]
        if len(found) > 1:
            names = ", ".join(sorted(x.name for x in found))
            raise ValueError(f"{path} holds several models: {names}") from None
        return found[0] if found else None
    return path


def _infos(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    return {
        key: TensorInfo(
            name=x.name, dtype=x.dtype.as_datatype_enum, tensor_shape=shape_proto(x.shape)
        )
        for key, x in tensors.items()
    }


class Servable:
    """A request holds on to it until it is answered, which is what keeps a version loaded."""

    def __init__(self, name: str, version: int, path: Path, options: Options) -> None:
        self.name, self.version = name, version
        if (file := model_in(path)) is None:
            raise FileNotFoundError(f"{path} holds no model")
        tags = options.saved_model_tags if format_of(file).has_signatures else None
        model = open_model(file, allow_files=options.allow_files, tags=tags)
        self.session = model.session
        self.session.threads = options.tensorflow_intra_op_parallelism
        self.functions: dict[str, Function] = {}
        self.signatures = messages.SignatureDefMap()
        if isinstance(model, SavedModel) and model.signatures:
            if options.inputs or options.outputs:
                raise ValueError("--input and --output are for models without signatures")
            self._add_signatures(model)
        else:
            self._add_whole(model, options)
        for function in self.functions.values():
            function.compile()

    def _add_signatures(self, model: SavedModel) -> None:
        for name, signature in model.signatures.items():
            # TensorFlow Serving takes any shapes that the graph can compute with.
            function = Function(model, signature.inputs, signature.outputs, checks_shapes=False)
            function.defaults = {k: make_ndarray(x) for k, x in signature.proto.defaults.items()}
            self._add(name, function, signature.proto)

    def _add_whole(self, model: Model, options: Options) -> None:
        """A file without signatures gets a default one, under its own names for the tensors."""
        if not (fetched := list(map(model.tensor, options.outputs)) or model.outputs):
            raise ValueError("the model lists no outputs: name them with --output")
        fed = model.inputs_of(fetched, list(map(model.tensor, options.inputs)))
        inputs, outputs = ({model.name_of(x): x for x in tensors} for tensors in (fed, fetched))
        proto = SignatureDef(
            inputs=_infos(inputs), outputs=_infos(outputs), method_name="tensorflow/serving/predict"
        )
        function = Function(model, inputs, outputs, checks_shapes=True)
        self._add(DEFAULT_SERVING_SIGNATURE_DEF_KEY, function, proto)

    def _add(self, name: str, function: Function, proto: Any) -> None:
        self.functions[name] = function
        self.signatures.signature_def[name].CopyFrom(proto)

    def function(self, name: str, code: int = errors.INVALID_ARGUMENT) -> Function:
        """An empty name is the default signature's. `code` is the failure for an unknown one."""
        name = name or DEFAULT_SERVING_SIGNATURE_DEF_KEY
        if name not in self.functions:
            offered = ", ".join(self.functions)
            raise failure(code, f'the model has no signature "{name}", but {offered}')
        return self.functions[name]

    def spec(self, signature: str | None = None) -> Any:
        """The ModelSpec that says what answered a request."""
        name = "" if signature is None else signature or DEFAULT_SERVING_SIGNATURE_DEF_KEY
        return messages.ModelSpec(
            name=self.name, version={"value": self.version}, signature_name=name
        )
