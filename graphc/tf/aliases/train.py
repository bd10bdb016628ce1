"""Variables and initialisers."""

ALIASES = {
    "all_variables": "variables.global_variables",
    "initialize_all_variables": "variables.global_variables_initializer",
    "initialize_local_variables": "variables.local_variables_initializer",
    "initialize_variables": "variables.variables_initializer",
}
