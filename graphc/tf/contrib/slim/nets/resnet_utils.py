"""What the two versions of ResNet share."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphc.graph.collections import GraphKeys
from graphc.tf import arrays, math, nn
from graphc.tf.contrib import layers
from graphc.tf.contrib.framework.scopes import Defaults, add_arg_scope, arg_scope
from graphc.tf.contrib.layers import batch_norm, conv2d, max_pool2d
from graphc.tf.contrib.layers.utils import collect_named_outputs, convert_collection_to_dict
from graphc.tf.variables import variable_scope

Network = Callable[..., tuple[Any, dict[str, Any]]]
# The units in each of the four blocks, by the network's depth.
_UNITS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3), 200: (3, 24, 36, 3)}
_ROOT_STRIDE = 4


class Block(NamedTuple):
    """`args` has the keyword arguments of `unit_fn` for each unit."""

    scope: str
    unit_fn: Callable[..., Any]
    args: Sequence[dict[str, Any]]


def subsample(inputs: Any, factor: int, scope: Any = None) -> Any:
    return inputs if factor == 1 else max_pool2d(inputs, 1, stride=factor, scope=scope)


def conv2d_same(
    inputs: Any, num_outputs: int, kernel_size: int, stride: int, rate: int = 1, scope: Any = None
) -> Any:
    """Padded as it would be for a stride of 1, whatever the size of the image."""
    if stride != 1:
        margin = (kernel_size - 1) * rate
        sides = [margin // 2, margin - margin // 2]
        inputs = arrays.pad(inputs, [[0, 0], sides, sides, [0, 0]])
    padding = "SAME" if stride == 1 else "VALID"
    return conv2d(inputs, num_outputs, kernel_size, stride, padding=padding, rate=rate, scope=scope)


@add_arg_scope
def stack_blocks_dense(
    net: Any, blocks: Sequence[Block], output_stride: Any = None, outputs_collections: Any = None
) -> Any:
    """Once the strides multiply to `output_stride`, later ones dilate the filters instead."""
    reached = rate = 1
    for block in blocks:
        with variable_scope(block.scope, "block", [net]) as scope:
            for number, unit in enumerate(block.args, 1):
                with variable_scope(f"unit_{number}", values=[net]):
                    if reached == output_stride:
                        net = block.unit_fn(net, rate=rate, **{**unit, "stride": 1})
                        rate *= unit.get("stride", 1)
                    else:
                        net = block.unit_fn(net, rate=1, **unit)
                        reached *= unit.get("stride", 1)
            net = collect_named_outputs(outputs_collections, scope.name, net)
    if output_stride not in (None, reached):
        raise ValueError("No product of the units' strides gives this output_stride.")
    return net


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-5,
    batch_norm_scale: bool = True,
) -> Defaults:
    normalizing = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "scale": batch_norm_scale,
        "updates_collections": GraphKeys.UPDATE_OPS,
    }
    with (
        arg_scope(
            [conv2d],
            weights_regularizer=layers.l2_regularizer(weight_decay),
            weights_initializer=layers.variance_scaling_initializer(),
            activation_fn=nn.relu,
            normalizer_fn=batch_norm,
            normalizer_params=normalizing,
        ),
        arg_scope([batch_norm], **normalizing),
        arg_scope([max_pool2d], padding="SAME") as defaults,
    ):
        return defaults


class Version:
    """The functions of one version. If it `preactivates`, each unit normalises its own input."""

    def __init__(self, number: int, preactivates: bool) -> None:
        self._number, self._preactivates = number, preactivates
        self.bottleneck = add_arg_scope(self._bottleneck)

    def _bottleneck(
        self,
        inputs: Any,
        depth: int,
        depth_bottleneck: int,
        stride: int,
        rate: int = 1,
        outputs_collections: Any = None,
        scope: Any = None,
    ) -> Any:
        with variable_scope(scope, f"bottleneck_v{self._number}", [inputs]) as own:
            x, linear = inputs, {"activation_fn": None}
            if self._preactivates:
                x = batch_norm(x, activation_fn=nn.relu, scope="preact")
                linear["normalizer_fn"] = None
            if depth == layers.utils.last_dimension(inputs.shape, 4):
                shortcut = subsample(inputs, stride, "shortcut")
            else:
                shortcut = conv2d(x, depth, 1, stride, scope="shortcut", **linear)
            x = conv2d(x, depth_bottleneck, 1, 1, scope="conv1")
            x = conv2d_same(x, depth_bottleneck, 3, stride, rate, "conv2")
            x = shortcut + conv2d(x, depth, 1, 1, scope="conv3", **linear)
            x = x if self._preactivates else nn.relu(x)
            return collect_named_outputs(outputs_collections, own.name, x)

    def block(self, scope: str, base_depth: int, num_units: int, stride: int) -> Block:
        widths = {"depth": 4 * base_depth, "depth_bottleneck": base_depth}
        strides = [1] * (num_units - 1) + [stride]
        return Block(scope, self.bottleneck, [{**widths, "stride": x} for x in strides])

    def _root(self, x: Any) -> Any:
        bare = {"activation_fn": None, "normalizer_fn": None} if self._preactivates else {}
        with arg_scope([conv2d], **bare):
            return max_pool2d(conv2d_same(x, 64, 7, 2, scope="conv1"), 3, 2, scope="pool1")

    def network(
        self,
        inputs: Any,
        blocks: Sequence[Block],
        num_classes: int | None = None,
        is_training: Any = True,
        global_pool: bool = True,
        output_stride: Any = None,
        include_root_block: bool = True,
        reuse: Any = None,
        scope: Any = None,
    ) -> tuple[Any, dict[str, Any]]:
        with contextlib.ExitStack() as stack:
            name = f"resnet_v{self._number}"
            own = stack.enter_context(variable_scope(scope, name, [inputs], reuse=reuse))
            collection, x = f"{own.original_name_scope}_end_points", inputs
            collecting = [conv2d, self.bottleneck, stack_blocks_dense]
            stack.enter_context(arg_scope(collecting, outputs_collections=collection))
            stack.enter_context(arg_scope([batch_norm], is_training=is_training))
            if include_root_block:
                x, output_stride = self._root(x), output_stride and output_stride / _ROOT_STRIDE
            x = stack_blocks_dense(x, blocks, output_stride)
            if self._preactivates:
                x = batch_norm(x, activation_fn=nn.relu, scope="postnorm")
            if global_pool:
                x = math.reduce_mean(x, [1, 2], keepdims=True, name="pool5")
            if num_classes is None:
                return x, convert_collection_to_dict(collection)
            x = conv2d(x, num_classes, 1, activation_fn=None, normalizer_fn=None, scope="logits")
            end_points = convert_collection_to_dict(collection)
            end_points["predictions"] = layers.softmax(x, scope="predictions")
            return x, end_points

    def of_depth(self, depth: int) -> Network:
        def network(
            inputs: Any,
            num_classes: int | None = None,
            is_training: Any = True,
            global_pool: bool = True,
            output_stride: Any = None,
            reuse: Any = None,
            scope: Any = f"resnet_v{self._number}_{depth}",
        ) -> tuple[Any, dict[str, Any]]:
            blocks = [
                self.block(f"block{at + 1}", 64 << at, units, 2 if at < 3 else 1)
                for at, units in enumerate(_UNITS[depth])
            ]
            options = num_classes, is_training, global_pool, output_stride
            return self.network(inputs, blocks, *options, reuse=reuse, scope=scope)

        return network


vars(Version.network)["default_image_size"] = 224
