"""ResNet with batch norm after each convolution."""

from graphc.tf.contrib.slim.nets.resnet_utils import Version
from graphc.tf.contrib.slim.nets.resnet_utils import resnet_arg_scope as resnet_arg_scope

_VERSION = Version(1, preactivates=False)
bottleneck, resnet_v1_block, resnet_v1 = _VERSION.bottleneck, _VERSION.block, _VERSION.network
resnet_v1_50, resnet_v1_101, resnet_v1_152, resnet_v1_200 = map(
    _VERSION.of_depth, (50, 101, 152, 200)
)
