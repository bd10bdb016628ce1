"""Python imports this as it starts, in the processes that descend from `graphc run`.

It acts only in the same Python environment, and loads graphc only once `tensorflow` is imported.
Another environment may have a much older Python, so the syntax here is plain.
"""

import importlib
import os
import sys


class _InstallOnFirstUse:
    def find_spec(self, name, path=None, target=None):  # type: ignore[no-untyped-def]
        if name != "tensorflow":
            return None
        sys.meta_path.remove(self)
        importlib.import_module("graphc").install()
        return importlib.import_module("importlib.util").find_spec(name)


if __name__ == "sitecustomize":
    if os.environ.get("GRAPHC_RUN_PREFIX") == sys.prefix:
        sys.meta_path.insert(0, _InstallOnFirstUse())
    # Make way for the environment's own module of this name. Python expects that there may be none.
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    del sys.modules[__name__]
    importlib.import_module(__name__)
