"""Where TensorFlow cannot be the judge."""

import dataclasses
import re

# What TensorFlow says when it lacks a kernel. graphc may do more.
_UNSUPPORTED = re.compile(
    "No OpKernel|No registered|Could not find device|not in (the )?list of allowed|[Uu]nimplemented"
    "|not implemented|Unhandled input dimensions|not supported on CPU"
    # It cannot dilate by a filter whose size is not static, or repeat what has no static rank.
    "|Cannot convert a partially known TensorShape|'NoneType' object is not subscriptable"
    "|None values not supported"
    # Some kernels refuse empty tensors, for which graphc gives the empty result.
    "|at least one channel|specified for empty|0, 0 not less than 0"
    # TensorFlow 1, like graphc, lets a reduction name an axis twice.
    "|Axes contains duplicate"
)


def is_unsupported(error):
    return bool(
        _UNSUPPORTED.search(str(error))
        or type(error).__name__ in ("UnimplementedError", "NotImplementedError")
    )


def _empty(operands, writer):
    return any(x.array.size == 0 for x in operands)


def _gradient_at_zero(operands, writer):
    return writer.differentiates and any((x.array == 0).any() for x in operands)


def _second_order(operands, writer):
    return writer.order == 2


# A pattern in a step's source, and when such a step is left out.
_STEPS = [
    # These kernels abort or divide by zero on empty tensors.
    (r"conv\dd|_pool|lrn|fused_batch_norm|fft|patches", _empty),
    # Smooth functions that TensorFlow builds from abs and relu, so its slope at zero is wrong.
    (r"weighted_cross_entropy", _gradient_at_zero),
    # The slope at zero is 0 in TensorFlow 1, as in graphc, and has changed since.
    (r"xlogy", _gradient_at_zero),
    # There is no second derivative at zero, and TensorFlow's versions choose different sides.
    (r"nn.s?elu", lambda *both: _second_order(*both) and _gradient_at_zero(*both)),
    # Over no classes, the gradient fails in a reshape.
    (r"softmax_cross_entropy_with_logits_v2", _empty),
    # TensorFlow 1, like graphc, holds the mean constant in the variance. Later versions do not.
    (r"nn.moments", _second_order),
    # The second derivative leaves out the labels' part.
    (r"with_logits_v2\(tf.nn.softmax", _second_order),
    # The CPU kernel hands the whole gradient to every element that ties for the maximum.
    (r"max_pool3d", lambda _, writer: writer.differentiates),
    # An eager TensorArray forgets its elements' shape, and GatherNd refuses even empty slices.
    (r"TensorArray|gather_nd", _empty),
    # It reshapes to rows with -1, which is ambiguous for empty tensors.
    (r"searchsorted", _empty),
    # The step would take an item of an empty list.
    (r"tf.unstack", _empty),
    # TensorFlow does not check a mask's length at run time.
    (r"boolean_mask", lambda xs, _: xs[0].array.shape[:1] != xs[-1].array.shape[:1]),
    # TensorFlow treats the gradient as a constant.
    (r"resize_bilinear", _second_order),
    # Labels that broadcast the logits to another size fail in a reshape after the op.
    (r"softmax_cross_entropy_with_logits_v2", lambda xs, _: len({x.array.shape for x in xs}) > 1),
]


def is_excluded(source, writer):
    operands = [writer.values[x] for x in re.findall(r"\bx\d+\b", source)]
    return any(re.search(text, source) and holds(operands, writer) for text, holds in _STEPS)


def is_excluded_result(source, array):
    # An eager map over no elements loses their shape, which later steps would be written for.
    if "map_fn" in source and not len(array):
        return True
    # TensorFlow refuses a window wider than its input if the sizes are static, and otherwise may
    # give an empty result. graphc refuses it either way.
    return array.size == 0 and bool(re.search(r"conv\dd|_pool|patches", source))


def is_beyond_tensorflow(error, program):
    """Whether it fails for a limit of its own, on a program that ran step by step."""
    differentiates = program.update or "gradient(x" in program.source()
    needs_ranks = program.way == "shapeless" and not hasattr(error, "error_code")
    return is_unsupported(error) or differentiates or needs_ranks


def has_incidental_shape(value, program):
    """Whether TensorFlow's static shape is not one to match."""
    source = dataclasses.replace(program, fetches=[value.name], update=None).source()
    # It merges the sizes of labels and logits although they broadcast, which may be false.
    if "with_logits_v2" in source:
        return True
    # It runs any op on constants to find a length, where graphc follows only small tensors.
    counts = re.search(
        r"bincount|sequence_mask|unique|boolean_mask|partition|repeat|where\([^,]*\n", source
    )
    return bool(counts) and program.way in ("constant", "mixed")


def plain_config(tf):
    """Grappler's rewrites drop checks and change what happens at NaN, so they are turned off."""
    config = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return config
