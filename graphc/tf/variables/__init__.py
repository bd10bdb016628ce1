"""Variables, scopes, initialisers and gradients."""

from graphc.graph.variable import Variable, VariableAggregation, VariableSynchronization
from graphc.tf.variables import derivatives, state
from graphc.tf.variables.derivatives import *
from graphc.tf.variables.state import *

__all__ = ["Variable", "VariableAggregation", "VariableSynchronization"]
__all__ += derivatives.__all__
__all__ += state.__all__
