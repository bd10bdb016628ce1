"""`tf.test`. Programs that only ask about devices do not pay for the test framework."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "test.cases": "TestCase assert_equal_graph_def get_temp_dir main mock",
        "test.devices": "gpu_device_name is_built_with_cuda is_built_with_gpu_support "
        "is_built_with_rocm is_gpu_available",
        "train.clusters": "create_local_cluster",
        "test.jacobians": "compute_gradient compute_gradient_error",
    },
)
