"""Variables, scopes, initialisers and gradients."""

from graphc.graph.creators import variable_creator_scope
from graphc.graph.indexed_slices import IndexedSlices, IndexedSlicesValue
from graphc.graph.variable import Variable, VariableAggregation, VariableSynchronization
from graphc.tf.variables import (
    derivatives,
    gradient_functions,
    partitioned,
    scopes,
    state,
    templates,
)
from graphc.tf.variables.derivatives import *
from graphc.tf.variables.gradient_functions import *
from graphc.tf.variables.partitioned import *
from graphc.tf.variables.scopes import *
from graphc.tf.variables.state import *
from graphc.tf.variables.templates import *

__all__ = [
    "IndexedSlices",
    "IndexedSlicesValue",
    "Variable",
    "VariableAggregation",
    "VariableSynchronization",
    "variable_creator_scope",
]
__all__ += derivatives.__all__
__all__ += gradient_functions.__all__
__all__ += partitioned.__all__
__all__ += scopes.__all__
__all__ += state.__all__
__all__ += templates.__all__
