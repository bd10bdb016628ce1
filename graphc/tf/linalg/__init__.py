"""`tf.linalg`: functions of matrices, which are the last two axes of a tensor."""

from graphc.tf.linalg.decompositions import *
from graphc.tf.linalg.matrices import *
from graphc.tf.linalg.norms import *
from graphc.tf.math import cross, einsum, global_norm, matmul, tensordot
from graphc.tf.namespaces import lazy
from graphc.tf.nn import l2_normalize

__getattr__ = lazy(
    __name__,
    {
        "linalg.operators": "LinearOperatorDiag LinearOperatorFullMatrix "
        "LinearOperatorLowerTriangular",
        "linalg.tridiagonal": "tridiagonal_matmul tridiagonal_solve",
    },
)
