"""All the models that a server has: their configuration, their status, and freeing old versions."""

from __future__ import annotations

import gc
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from graphc.formats.protos import read_message
from graphc.graph import errors
from graphc.graph.session import Session
from graphc.runtime.support import libc
from graphc.serving.failures import failure, log, status_of
from graphc.serving.messages import messages
from graphc.serving.options import Options
from graphc.serving.servable import Servable
from graphc.serving.versions import Versions, not_found


class _Retired(NamedTuple):
    name: str
    version: int
    # It dies when its last request has been answered.
    servable: weakref.ref[Servable]
    session: Session


def config_of_one(name: str, base_path: str | Path) -> Any:
    models = {"config": [{"name": name, "base_path": str(base_path)}]}
    return messages.ModelServerConfig(model_config_list=models)


def read_config(path: Path) -> Any:
    return read_message(path, messages.ModelServerConfig)


def _validate(config: Any) -> None:
    if not config.HasField("model_config_list"):
        raise ValueError("the configuration has no model_config_list")
    names = [model.name for model in config.model_config_list.config]
    for model in config.model_config_list.config:
        if not model.name or not model.base_path or names.count(model.name) > 1:
            raise ValueError(f"each model needs a base_path and a name of its own: {model.name!r}")
        if model.model_platform not in ("", "tensorflow"):
            raise NotImplementedError(f"the model_platform {model.model_platform!r} is unsupported")
        if not Path(model.base_path).exists():
            raise FileNotFoundError(f"{model.base_path}, the base path of {model.name}, is missing")


def choice_in(spec: Any) -> tuple[str, int | None, str | None]:
    """A ModelSpec's name, version and label."""
    version = spec.version.value if spec.HasField("version") else None
    return spec.name, version, spec.version_label or None


class Repository:
    """Any thread may use `find` and `status`. The rest is for the one thread that loads."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self.models: dict[str, Versions] = {}
        self._retired: list[_Retired] = []
        # The last trouble with each base path, which is logged once.
        self._troubles: dict[str, str] = {}

    def _model(self, name: str, version: int | None) -> Versions:
        if (model := self.models.get(name)) is None:
            raise not_found(name, version) if name else ValueError("the request names no model")
        return model

    def find(self, name: str, version: int | None = None, label: str | None = None) -> Servable:
        return self._model(name, version).find(version, label)

    def status(self, name: str, version: int | None = None, label: str | None = None) -> Any:
        """A GetModelStatusResponse, with the newest version first."""
        model = self._model(name, version)
        version = version if label is None else model.labelled(label)
        found = [
            {
                "version": n,
                "state": x.state,
                "status": {"error_code": x.code, "error_message": x.message},
            }
            for n, x in sorted(model.statuses.items(), reverse=True)
            if version in (None, n)
        ]
        if not found:
            raise not_found(name, version)
        return messages.GetModelStatusResponse(model_version_status=found)

    @property
    def is_ready(self) -> bool:
        return all(model.serving for model in self.models.values())

    def configure(self, config: Any) -> None:
        """Serve these models and no others. What fails is raised after the rest has been done."""
        _validate(config)
        before, wanted = self.models, config.model_config_list.config
        models = {
            x.name: before.get(x.name) or Versions(x, self._options, self._retire) for x in wanted
        }
        self.models = before | models
        for model in wanted:
            models[model.name].config = model
            models[model.name].refresh(at_once=True)
        self.models = models
        for name in before.keys() - models.keys():
            before[name].unload_all_but(set())
        self.free_retired()
        for model in wanted:
            self._check(models[model.name])

    def _check(self, model: Versions) -> None:
        specific = model.config.model_version_policy.specific.versions
        for number, status in sorted(model.statuses.items(), reverse=True):
            if status.code and (number in specific or not model.serving):
                raise failure(status.code, f"version {number} of {model.name}: {status.message}")
        if not self._options.allow_version_labels_for_unavailable_models:
            for label, number in model.config.version_labels.items():
                if number not in model.serving:
                    message = f"{model.name} has no version {number} for the label {label!r}"
                    raise failure(errors.FAILED_PRECONDITION, message)

    def poll(self) -> None:
        for name, model in self.models.items():
            try:
                model.refresh(at_once=False)
                self._troubles.pop(name, None)
            except (OSError, ValueError) as error:
                _, message = status_of(error)
                if self._troubles.get(name) != message:
                    log.error("cannot look for versions of %s: %s", name, message)
                self._troubles[name] = message

    def _retire(self, servable: Servable) -> None:
        reference = weakref.ref(servable)
        self._retired.append(_Retired(servable.name, servable.version, reference, servable.session))

    def free_retired(self) -> None:
        """Give back the code and the weights of the old versions that no request uses any more."""
        if not self._retired:
            return
        if any(x.servable() for x in self._retired):
            gc.collect()  # A failed request's traceback may be all that holds one.
        freed = [self._close(x) for x in list(self._retired) if x.servable() is None]
        if freed:
            gc.collect()
            if hasattr(libc, "malloc_trim"):
                libc.malloc_trim(0)
        for name, version in freed:
            log.info("unloaded version %d of %s", version, name)
            if name in self.models:
                self.models[name].note_freed(version)

    def _close(self, retired: _Retired) -> tuple[str, int]:
        self._retired = [x for x in self._retired if x is not retired]
        retired.session.close()
        return retired.name, retired.version
