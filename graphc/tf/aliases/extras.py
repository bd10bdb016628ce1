"""Small top-level functions, and switches that have nothing to switch."""

_SWITCHES = """
    disable_control_flow_v2 disable_resource_variables disable_tensor_equality
    disable_v2_tensorshape enable_control_flow_v2 enable_resource_variables
"""
_FUNCTIONS = "grad_pass_through recompute_grad sparse_mask timestamp vectorized_map"

ALIASES = {
    **dict.fromkeys(_SWITCHES.split(), "extras.without_effect"),
    **{name: f"extras.{name}" for name in _FUNCTIONS.split()},
    "DeviceSpec": "device_specs.DeviceSpec",
    "guarantee_const": "basic.identity",
    "no_gradient": "variables.NoGradient",
    "split_v": "arrays.split",
}
