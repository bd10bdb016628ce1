"""ResNet with batch norm before each convolution."""

from graphc.tf.contrib.slim.nets.resnet_utils import Version
from graphc.tf.contrib.slim.nets.resnet_utils import resnet_arg_scope as resnet_arg_scope

_VERSION = Version(2, preactivates=True)
bottleneck, resnet_v2_block, resnet_v2 = _VERSION.bottleneck, _VERSION.block, _VERSION.network
resnet_v2_50, resnet_v2_101, resnet_v2_152, resnet_v2_200 = map(
    _VERSION.of_depth, (50, 101, 152, 200)
)
