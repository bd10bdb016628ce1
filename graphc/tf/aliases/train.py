"""Variables and initialisers."""

_INITIALIZERS = [
    "constant",
    "glorot_normal",
    "glorot_uniform",
    "ones",
    "orthogonal",
    "random_normal",
    "random_uniform",
    "truncated_normal",
    "uniform_unit_scaling",
    "variance_scaling",
    "zeros",
]

ALIASES = {
    "all_variables": "variables.global_variables",
    "initialize_all_variables": "variables.global_variables_initializer",
    "initialize_local_variables": "variables.local_variables_initializer",
    "initialize_variables": "variables.variables_initializer",
    **{f"{name}_initializer": f"initializers.{name}" for name in _INITIALIZERS},
}
