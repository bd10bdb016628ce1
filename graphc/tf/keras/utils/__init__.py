"""`tf.keras.utils`."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "keras.engine.topology": "get_source_inputs",
        "keras.serialization": """
            CustomObjectScope=custom_object_scope custom_object_scope deserialize_keras_object
            get_custom_objects serialize_keras_object""",
        "keras.utils.arrays": "Sequence normalize to_categorical",
        "keras.utils.downloads": "get_file",
        "keras.utils.plots": "model_to_dot plot_model",
        "keras.utils.progress": "Progbar",
        "keras.utils.summaries": "print_summary",
    },
)
