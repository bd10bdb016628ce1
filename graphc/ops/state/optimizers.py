"""The optimisers' update rules. They fuse into what makes the gradient, so scalars combine first."""

from __future__ import annotations

from graphc import ir
from graphc.ir import Value
from graphc.ops.state.apply import rule


def _toward(average: Value, sample: Value, decay: Value) -> Value:
    return average + (sample - average) * (1 - decay)


def _shrunk(x: Value, amount: Value) -> Value:
    """`x` moved toward zero, and no further."""
    return x - ir.minimum(ir.maximum(x, -amount), amount)


@rule("GradientDescent", 1, sparse=False)
def gradient_descent(var: Value, alpha: Value, grad: Value) -> list[Value]:
    return [var - grad * alpha]


@rule("ProximalGradientDescent", 1)
def proximal(var: Value, alpha: Value, l1: Value, l2: Value, grad: Value) -> list[Value]:
    return [_shrunk(var - grad * alpha, alpha * l1) / (1 + l2 * alpha)]


@rule("Momentum", 2)
def with_momentum(
    var: Value, accum: Value, lr: Value, grad: Value, momentum: Value, *, use_nesterov: bool = False
) -> list[Value]:
    accum = accum * momentum + grad
    return [var - (grad + accum * momentum if use_nesterov else accum) * lr, accum]


@rule("Adagrad", 2)
def adagrad(
    var: Value, accum: Value, lr: Value, grad: Value, *, update_slots: bool = True
) -> list[Value]:
    accum = accum + grad * grad if update_slots else accum
    return [var - grad * lr / ir.sqrt(accum), accum]


@rule("AdagradV2", 2)
def adagrad_with_epsilon(
    var: Value, accum: Value, lr: Value, epsilon: Value, grad: Value, *, update_slots: bool = True
) -> list[Value]:
    accum = accum + grad * grad if update_slots else accum
    return [var - grad * lr / (ir.sqrt(accum) + epsilon), accum]


@rule("ProximalAdagrad", 2)
def proximal_adagrad(
    var: Value, accum: Value, lr: Value, l1: Value, l2: Value, grad: Value
) -> list[Value]:
    accum += grad * grad
    return [*proximal(var, lr / ir.sqrt(accum), l1, l2, grad), accum]


@rule("AdagradDA", 3)
def adagrad_dual_averaging(
    var: Value,
    gradient_accumulator: Value,
    gradient_squared_accumulator: Value,
    grad: Value,
    lr: Value,
    l1: Value,
    l2: Value,
    global_step: Value,
) -> list[Value]:
    total, squares = gradient_accumulator + grad, gradient_squared_accumulator + grad * grad
    steps = ir.convert(global_step, var.dtype)
    return [_shrunk(total, l1 * steps) * -lr / (l2 * steps * lr + ir.sqrt(squares)), total, squares]


@rule("Adadelta", 3)
def adadelta(
    var: Value,
    accum: Value,
    accum_update: Value,
    lr: Value,
    rho: Value,
    epsilon: Value,
    grad: Value,
) -> list[Value]:
    accum = _toward(accum, grad * grad, rho)
    step = grad * ir.sqrt((accum_update + epsilon) / (accum + epsilon))
    return [var - step * lr, accum, _toward(accum_update, step * step, rho)]


@rule("RMSProp", 3)
def rms_prop(
    var: Value,
    ms: Value,
    mom: Value,
    lr: Value,
    rho: Value,
    momentum: Value,
    epsilon: Value,
    grad: Value,
) -> list[Value]:
    ms = _toward(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / ir.sqrt(ms + epsilon)
    return [var - mom, ms, mom]


@rule("CenteredRMSProp", 4)
def centered_rms_prop(
    var: Value,
    mg: Value,
    ms: Value,
    mom: Value,
    lr: Value,
    rho: Value,
    momentum: Value,
    epsilon: Value,
    grad: Value,
) -> list[Value]:
    mg = _toward(mg, grad, rho)
    var, ms, mom = rms_prop(var, ms, mom, lr, rho, momentum, epsilon - mg * mg, grad)
    return [var, mg, ms, mom]


@rule("Adam", 3, sparse=False)
def adam(
    var: Value,
    m: Value,
    v: Value,
    beta1_power: Value,
    beta2_power: Value,
    lr: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
    *,
    use_nesterov: bool = False,
) -> list[Value]:
    rate = lr * ir.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _toward(m, grad, beta1), _toward(v, grad * grad, beta2)
    direction = _toward(m, grad, beta1) if use_nesterov else m
    return [var - direction * rate / (ir.sqrt(v) + epsilon), m, v]


@rule("AdaMax", 3, sparse=False)
def ada_max(
    var: Value,
    m: Value,
    v: Value,
    beta1_power: Value,
    lr: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
) -> list[Value]:
    m, v = _toward(m, grad, beta1), ir.maximum(v * beta2, ir.abs(grad))
    return [var - m * (lr / (1 - beta1_power)) / (v + epsilon), m, v]


@rule("FtrlV2", 3)
def ftrl_with_shrinkage(
    var: Value,
    accum: Value,
    linear: Value,
    grad: Value,
    lr: Value,
    l1: Value,
    l2: Value,
    l2_shrinkage: Value,
    lr_power: Value,
    *,
    multiply_linear_by_lr: bool = False,
) -> list[Value]:
    linear += var * (2 * l2_shrinkage * lr if multiply_linear_by_lr else 2 * l2_shrinkage)
    inputs = var, accum, linear, grad, lr, l1, l2, lr_power
    return list(ftrl(*inputs, multiply_linear_by_lr=multiply_linear_by_lr))


@rule("Ftrl", 3)
def ftrl(
    var: Value,
    accum: Value,
    linear: Value,
    grad: Value,
    lr: Value,
    l1: Value,
    l2: Value,
    lr_power: Value,
    *,
    multiply_linear_by_lr: bool = False,
) -> list[Value]:
    def stiffness(squares: Value) -> Value:
        power = ir.sqrt(squares) if lr_power.known == -0.5 else ir.pow(squares, -lr_power)
        return power if multiply_linear_by_lr else power / lr

    before, accum = stiffness(accum), accum + grad * grad
    after = stiffness(accum)
    if multiply_linear_by_lr:
        grad, l1, l2 = grad * lr, l1 * lr, l2 * lr
    linear += grad - (after - before) * var
    return [
        ir.select(ir.abs(linear) > l1, -_shrunk(linear, l1) / (after + 2 * l2), 0),
        accum,
        linear,
    ]
