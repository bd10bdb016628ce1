"""`tf.contrib.framework`."""

from graphc.tf.namespaces import lazy

NAMES = {
    "arrays": "argsort sort",
    "basic": "is_tensor",
    "contrib.framework.restoring": """
        assign_from_checkpoint assign_from_checkpoint_fn assign_from_values assign_from_values_fn""",
    "contrib.framework.scopes": """
        add_arg_scope arg_scope arg_scoped_arguments current_arg_scope get_name_scope has_arg_scope""",
    "contrib.framework.variables": """
        add_model_variable filter_variables get_local_variables get_model_variables
        get_trainable_variables get_unique_variable get_variable_full_name get_variables
        get_variables_by_name get_variables_by_suffix get_variables_to_restore global_variable
        local_variable model_variable variable""",
    "control": "smart_cond smart_constant_value",
    "debugging": "assert_same_float_dtype assert_scalar",
    "private.utilities": "deprecated deprecated_args",
    "math": "reduce_sum_n=add_n",
    "sparse": "convert_to_tensor_or_sparse_tensor",
    "train": """
        assert_global_step create_global_step get_global_step get_or_create_global_step
        init_from_checkpoint list_variables load_checkpoint load_variable""",
}
__getattr__ = lazy(__name__, NAMES)
