"""A compiler for static tensor graphs, with the TensorFlow 1 API: `import graphc as tf`."""

import importlib
from typing import TYPE_CHECKING, Any

from graphc import cluster, ir, models, ops
from graphc.graph import errors
from graphc.graph import structure as nest
from graphc.graph.collections import GraphKeys
from graphc.graph.conversion import convert_to_tensor, register_tensor_conversion_function
from graphc.graph.errors import OpError
from graphc.graph.graph import (
    Graph,
    control_dependencies,
    get_default_graph,
    get_default_session,
    init_scope,
    name_scope,
    reset_default_graph,
)
from graphc.graph.session import InteractiveSession, Session
from graphc.graph.shapes import Dimension, TensorShape
from graphc.graph.tensor import Operation, Tensor
from graphc.tf import aliases, namespaces, version
from graphc.tf.arrays import *
from graphc.tf.basic import *
from graphc.tf.collections import *
from graphc.tf.control import *
from graphc.tf.dtypes import *
from graphc.tf.math import *
from graphc.tf.variables import *

if TYPE_CHECKING:
    from graphc.api import compile, compile_ir
    from graphc.export.public import export_library, load
    from graphc.functions import function

# Programs ask this to learn which API they have, so it is TensorFlow's number and not graphc's.
__version__ = VERSION = version.VERSION
# The modules of names that are found on first use, because they load the compiler and LLVM.
_API = {
    "compile": "graphc.api",
    "compile_ir": "graphc.api",
    "export_library": "graphc.export.public",
    "load": "graphc.export.public",
    "function": "graphc.functions",
}

namespaces.report_missing_names(importlib.import_module("graphc.tf"))


def __getattr__(name: str) -> Any:
    is_own = name in _API
    found = getattr(importlib.import_module(_API[name]), name) if is_own else aliases.resolve(name)
    globals()[name] = found
    return found
