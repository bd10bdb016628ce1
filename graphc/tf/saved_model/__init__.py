"""`tf.saved_model`: writing and loading SavedModels."""

from graphc.tf.namespaces import lazy
from graphc.tf.saved_model.constants import *
from graphc.tf.saved_model.signature_constants import *
from graphc.tf.saved_model.tag_constants import *

__getattr__ = lazy(
    __name__,
    {
        "saved_model.builder": "Builder=SavedModelBuilder simple_save",
        "saved_model.functions": "load_v2",
        "saved_model.loader": """contains_saved_model=maybe_saved_model_directory load
            maybe_saved_model_directory""",
        "saved_model.main_op": "main_op_with_restore",
        "saved_model.signature_def_utils": """build_signature_def classification_signature_def
            is_valid_signature predict_signature_def regression_signature_def""",
        "saved_model.utils": "build_tensor_info get_tensor_from_tensor_info",
    },
)
