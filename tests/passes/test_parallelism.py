"""Large work is cut into enough tasks for many cores, whichever axis it lies along."""

import pytest

from graphc import compiler, ir
from graphc.backends.cpu.host import host_target
from graphc.passes.lower.kernels import Kernels


def filter_gradient(image, grad):
    windows = ir.window(ir.window(image, 2, 28, 5), 1, 28, 5)
    return ir.dot(windows, grad, "nxiyjc,nxyf->ijcf")


PROGRAMS = {
    "map": (ir.exp, (1 << 22,)),
    "total": (ir.reduce_sum, (1 << 24,)),
    "column sums": (lambda x: ir.reduce_sum(x, [0]), (1 << 20, 16)),
    "row chain": (lambda x: x / ir.reduce_sum(x, [1], keepdims=True), (4096, 1024)),
    "square product": (ir.matmul, (1024, 1024), (1024, 1024)),
    "deep product": (lambda a, b: ir.matmul(a, b, transpose_a=True), (1 << 17, 32), (1 << 17, 32)),
    "filter gradient": (filter_gradient, (128, 32, 32, 1), (128, 28, 28, 32)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_sixty_four_cores_all_have_work(name):
    build, *shapes = PROGRAMS[name]
    target = host_target(threads=64)
    function = ir.trace(lambda *x: [build(*x)], *(ir.TensorType(ir.F32, shape) for shape in shapes))
    compiler.optimize(function, target)
    kernels = Kernels(target)
    launched = [x.kernel for node in function.nodes if node.regions for x in kernels.launches(node)]
    assert max(launched, key=lambda kernel: kernel.work).tasks >= 64
