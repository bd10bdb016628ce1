"""Single ops and their gradients, across the API, beside TensorFlow. It is for finding cliffs.

    python benchmarks/ops.py --tensorflow PYTHON [--threads N] [NAME ...]

PYTHON is an interpreter that has TensorFlow 1.15. With one thread the figures are CPU time.
"""

import numpy as np
from beside_tensorflow import main

OPS = {}
IMAGES, PHOTOS, VOLUMES = (8, 56, 56, 32), (4, 200, 260, 3), (2, 16, 24, 24, 16)
MATRIX, LONG, NARROW, LOGITS = (700, 900), (600_000,), (200_000, 3), (64, 20_000)


def ids(limit, *shape, ascending=False):
    values = np.random.RandomState(limit).randint(0, limit, shape).astype(np.int32)
    return np.sort(values) if ascending else values


def build(tf, compute, operands, is_gradient):
    """An operand is an array, or the shape of a random one. A gradient is by all the floats."""
    random = np.random.RandomState(0)
    arrays = [random.rand(*x).astype(np.float32) if isinstance(x, tuple) else x for x in operands]
    feeds = {tf.placeholder(x.dtype, x.shape): x for x in arrays}
    result = compute(tf, *feeds)
    if is_gradient:
        sources = [x for x in feeds if x.dtype.is_floating]
        result = list(map(tf.convert_to_tensor, tf.gradients(result * result, sources)))
    return result, feeds


def op(name, compute, *operands):
    OPS[name] = (build, compute, operands, False)


def both(name, compute, *operands):
    op(name, compute, *operands)
    OPS["d_" + name] = (build, compute, operands, True)


def sparse(tf, rows, columns, values, shape):
    return tf.SparseTensor(tf.cast(tf.stack([rows, columns], 1), tf.int64), values, shape)


# fmt: off
ONE, TWO, THREE = [1, 1, 1, 1], [1, 2, 2, 1], [1, 3, 3, 1]
both("conv1d", lambda tf, x, w: tf.nn.conv1d(x, w, 1, "SAME"), (32, 200, 64), (5, 64, 100))
both("conv_text", lambda tf, x, w: tf.nn.conv2d(x, w, ONE, "VALID"), (64, 56, 128, 1), (4, 128, 1, 100))
both("conv3d", lambda tf, x, w: tf.nn.conv3d(x, w, [1] * 5, "SAME"), VOLUMES, (3, 3, 3, 16, 32))
both("conv_rgb", lambda tf, x, w: tf.nn.conv2d(x, w, ONE, "SAME"), PHOTOS, (3, 3, 3, 16))
both("conv_to_rgb", lambda tf, x, w: tf.nn.conv2d(x, w, ONE, "SAME"), IMAGES, (5, 5, 32, 3))
both("conv_gray", lambda tf, x, w: tf.nn.conv2d(x, w, ONE, "SAME"), (1, 500, 500, 1), (5, 5, 1, 1))
both("conv_atari", lambda tf, x, w: tf.nn.conv2d(x, w, [1, 4, 4, 1], "VALID"), (32, 84, 84, 4), (8, 8, 4, 32))
both("conv_dilated", lambda tf, x, w: tf.nn.atrous_conv2d(x, w, 4, "SAME"), IMAGES, (3, 3, 32, 32))
both("deconv", lambda tf, x, w: tf.nn.conv2d_transpose(x, w, [16, 32, 32, 32], TWO),
     (16, 16, 16, 64), (5, 5, 32, 64))
both("deconv_to_rgb", lambda tf, x, w: tf.nn.conv2d_transpose(x, w, [16, 64, 64, 3], TWO),
     (16, 32, 32, 64), (4, 4, 3, 64))
both("depthwise_x2", lambda tf, x, w: tf.nn.depthwise_conv2d(x, w, ONE, "SAME"), IMAGES, (3, 3, 32, 2))
both("depthwise_rgb", lambda tf, x, w: tf.nn.depthwise_conv2d(x, w, ONE, "VALID"), PHOTOS, (11, 11, 3, 1))
both("max_pool", lambda tf, x: tf.nn.max_pool(x, THREE, TWO, "SAME"), IMAGES)
both("max_pool_dense", lambda tf, x: tf.nn.max_pool(x, THREE, ONE, "SAME"), IMAGES)
both("max_pool_text", lambda tf, x: tf.nn.max_pool(x, [1, 53, 1, 1], ONE, "VALID"), (64, 53, 1, 100))
both("avg_pool", lambda tf, x: tf.nn.avg_pool(x, THREE, ONE, "SAME"), IMAGES)
both("avg_pool_rgb", lambda tf, x: tf.nn.avg_pool(x, TWO, TWO, "VALID"), PHOTOS)
both("max_pool3d", lambda tf, x: tf.nn.max_pool3d(x, [1, 2, 2, 2, 1], [1, 2, 2, 2, 1], "SAME"), VOLUMES)
both("lrn", lambda tf, x: tf.nn.lrn(x, 4), IMAGES)
both("batch_norm", lambda tf, x, a, b: tf.nn.fused_batch_norm(x, a, b)[0], IMAGES, (32,), (32,))
both("moments", lambda tf, x: tf.nn.moments(x, [1, 2])[1], PHOTOS)
both("patches", lambda tf, x: tf.extract_image_patches(x, THREE, ONE, ONE, "SAME"), (2, 32, 32, 16))
both("dilation", lambda tf, x, w: tf.nn.dilation2d(x, w, ONE, ONE, "SAME"), PHOTOS, (3, 3, 3))
both("depth_to_space", lambda tf, x: tf.depth_to_space(x, 2), (4, 100, 130, 12))
both("bilinear", lambda tf, x: tf.image.resize_bilinear(x, [112, 112]), IMAGES)
both("bilinear_rgb", lambda tf, x: tf.image.resize_bilinear(x, [224, 224]), PHOTOS)
both("nearest", lambda tf, x: tf.image.resize_nearest_neighbor(x, [112, 112]), IMAGES)
both("bicubic_rgb", lambda tf, x: tf.image.resize_bicubic(x, [224, 224]), PHOTOS)
op("area_rgb", lambda tf, x: tf.image.resize_area(x, [64, 64]), PHOTOS)
both("crop_and_resize", lambda tf, x, b, i: tf.image.crop_and_resize(x, b, i, [14, 14]),
     IMAGES, (100, 4), ids(8, 100))
op("hue", lambda tf, x: tf.image.adjust_hue(x, 0.1), PHOTOS)
op("contrast", lambda tf, x: tf.image.adjust_contrast(x, 1.3), PHOTOS)
op("rgb_to_hsv", lambda tf, x: tf.image.rgb_to_hsv(x), PHOTOS)
op("grayscale", lambda tf, x: tf.image.rgb_to_grayscale(x), PHOTOS)
op("flip", lambda tf, x: tf.reverse(x, [2]), PHOTOS)
op("standardize", lambda tf, x: tf.image.per_image_standardization(x), PHOTOS)
op("suppression", lambda tf, b, s: tf.image.non_max_suppression(b, s, 200), (6000, 4), (6000,))
both("reflect", lambda tf, x: tf.pad(x, [[0, 0], [3, 3], [3, 3], [0, 0]], "REFLECT"), IMAGES)
both("reflect_rgb", lambda tf, x: tf.pad(x, [[0, 0], [3, 3], [3, 3], [0, 0]], "REFLECT"), PHOTOS)
both("tile", lambda tf, x: tf.tile(x, [3, 5]), (300, 130))
both("stack_last", lambda tf, x, y: tf.stack([x, y, x * y], -1), LONG, LONG)
both("concat_narrow", lambda tf, x, y: tf.concat([x, y], 1), NARROW, (200_000, 1))
op("unstack_last", lambda tf, x: tf.unstack(x, axis=1), NARROW)
both("every_other", lambda tf, x: x[::2, ::2], MATRIX)
both("roll", lambda tf, x: tf.roll(x, 7, 1), MATRIX)
both("reverse_sequence", lambda tf, x, n: tf.reverse_sequence(x, n, 1), (64, 100, 128), ids(100, 64))
both("band", lambda tf, x: tf.matrix_band_part(x, -1, 0), MATRIX)
op("one_hot", lambda tf, i: tf.one_hot(i, 1000), ids(1000, 700))
both("gather_columns", lambda tf, x, i: tf.gather(x, i, axis=1), MATRIX, ids(900, 500))
both("gather_nd", lambda tf, x, i: tf.gather_nd(x, i), MATRIX, ids(700, 100_000, 2))
both("batch_gather", lambda tf, x, i: tf.gather(x, i, batch_dims=1), (16, 1000, 3), ids(1000, 16, 8000))
both("scatter_nd", lambda tf, x, i: tf.scatter_nd(i, x, MATRIX), (100_000,), ids(700, 100_000, 2))
both("segment_sum", lambda tf, x, i: tf.segment_sum(x, i), (20_000, 32), ids(999, 20_000, ascending=True))
both("unsorted_sum", lambda tf, x, i: tf.unsorted_segment_sum(x, i, 999), (20_000, 32), ids(999, 20_000))
both("unsorted_max", lambda tf, x, i: tf.unsorted_segment_max(x, i, 999), LONG, ids(999, *LONG))
both("sparse_matmul",
     lambda tf, v, x, r, c: tf.sparse_tensor_dense_matmul(sparse(tf, r, c, v, [3000, 2999]), x),
     (30_000,), (2999, 64), ids(3000, 30_000, ascending=True), ids(2999, 30_000))
both("sparse_lookup",
     lambda tf, w, r, c, v: tf.nn.embedding_lookup_sparse(w, sparse(tf, r, c, v, [512, 99]), None),
     (10_000, 32), ids(512, 9000, ascending=True), ids(99, 9000), ids(10_000, 9000))
both("boolean_mask", lambda tf, x, i: tf.boolean_mask(x, i > 0), (40_000, 16), ids(2, 40_000))
op("where", lambda tf, x: tf.where(x > 0.9), MATRIX)
op("partition", lambda tf, x, i: tf.dynamic_partition(x, i, 4), (40_000, 16), ids(4, 40_000))
op("stitch", lambda tf, x, i: tf.dynamic_stitch([i], [x]), (40_000, 16), ids(40_000, 40_000))
op("unique", lambda tf, i: tf.unique(i), ids(5000, 100_000))
op("bincount", lambda tf, i: tf.bincount(i), ids(5000, *LONG))
op("histogram", lambda tf, x: tf.histogram_fixed_width(x, [0.0, 1.0], 100), LONG)
op("confusion", lambda tf, a, b: tf.confusion_matrix(a, b, 21), ids(21, 200_000), ids(20, 200_000))
op("searchsorted", lambda tf, s, x: tf.searchsorted(s, x),
     ids(10**6, 5000, ascending=True), ids(10**6, 100_000))
op("top_5", lambda tf, x: tf.nn.top_k(x, 5), LOGITS)
op("top_100", lambda tf, x: tf.nn.top_k(x, 100), LOGITS)
op("top_2000", lambda tf, x: tf.nn.top_k(x, 2000), (200_000,))
op("top_of_short", lambda tf, x: tf.nn.top_k(x, 2), (40_000, 8))
op("in_top_k", lambda tf, x, i: tf.nn.in_top_k(x, i, 5), LOGITS, ids(20_000, 64))
op("argmax", lambda tf, x: tf.argmax(x, 1), LOGITS)
op("argmax_narrow", lambda tf, x: tf.argmax(x, 1), NARROW)
op("argsort", lambda tf, x: tf.argsort(x), (100, 3000))
both("cumsum", lambda tf, x: tf.cumsum(x, 1), MATRIX)
op("cumsum_long", lambda tf, x: tf.cumsum(x), LONG)
both("cumprod", lambda tf, x: tf.cumprod(x, 1, exclusive=True), (4000, 64))
both("prod", lambda tf, x: tf.reduce_prod(x, 1), (40_000, 16))
both("max", lambda tf, x: tf.reduce_max(x, 1), (16, 1024, 64))
both("logsumexp", lambda tf, x: tf.reduce_logsumexp(x, 1), (4000, 20, 20))
both("softmax_narrow", lambda tf, x: tf.nn.softmax(x), NARROW)
both("cross_entropy", lambda tf, x, i: tf.nn.sparse_softmax_cross_entropy_with_logits(logits=x, labels=i),
     LOGITS, ids(20_000, 64))
both("ctc", lambda tf, x, i: tf.nn.ctc_loss(tf.contrib.layers.dense_to_sparse(i + 1), x, [100] * 16),
     (100, 16, 30), ids(27, 16, 20))
op("beam_search", lambda tf, x: tf.nn.ctc_beam_search_decoder(x, [50] * 4, 10)[1], (50, 4, 30))
both("dropout", lambda tf, x: tf.nn.dropout(x, rate=0.3), MATRIX)
op("normal", lambda tf: tf.random_normal(MATRIX))
op("truncated_normal", lambda tf: tf.truncated_normal(MATRIX))
op("multinomial", lambda tf, x: tf.multinomial(x, 1), LOGITS)
op("many_samples", lambda tf, x: tf.multinomial(x, 1000), (8, 1000))
op("shuffle", lambda tf, x: tf.random_shuffle(x), (40_000, 16))
op("gamma", lambda tf, x: tf.random_gamma([], x + 0.5), (50_000,))
both("lgamma", lambda tf, x: tf.lgamma(x), LONG)
both("pow", lambda tf, x, y: x**y, LONG, LONG)
op("floor_div", lambda tf, a, b: a // (b + 1), ids(10**6, *LONG), ids(999, *LONG))
op("floor_mod", lambda tf, x, y: x % y, LONG, LONG)
op("half_matmul", lambda tf, x: tf.matmul(x, x), np.ones((200, 200), np.float16))
op("int_matmul", lambda tf, x: tf.matmul(x, x), ids(9, 300, 300))
op("fft", lambda tf, x: tf.fft(tf.complex(x, x)), (256, 1024))
op("fft_odd", lambda tf, x: tf.fft(tf.complex(x, x)), (100, 1009))
op("fft2d", lambda tf, x: tf.fft2d(tf.complex(x, x)), (256, 320))
both("stft", lambda tf, x: tf.abs(tf.signal.stft(x, 400, 160)), (8, 16_000))
both("capsules", lambda tf, x, w: tf.einsum("bik,ijkl->bijl", x, w), (16, 1152, 8), (1152, 10, 8, 16))
both("rotate_points", lambda tf, x, w: tf.matmul(x, w), (32, 4096, 3), (32, 3, 3))
both("tiny_matrices", lambda tf, a, b: tf.matmul(a, b), (30_000, 3, 3), (30_000, 3, 1))
both("cross", lambda tf, a, b: tf.cross(a, b), NARROW, NARROW)
both("cholesky", lambda tf, x: tf.cholesky(tf.matmul(x, x, True) + tf.eye(400)), (400, 400))
both("triangular_solve", lambda tf, a, b: tf.matrix_triangular_solve(a + 400 * tf.eye(400), b),
     (400, 400), (400, 30))
both("inverse_small", lambda tf, x: tf.matrix_inverse(x + 3 * tf.eye(3)), (5000, 3, 3))
op("svd", lambda tf, x: tf.svd(x), (200, 100))
both("scan", lambda tf, x: tf.scan(lambda total, row: 0.9 * total + row, x), (1000, 32))
both("map_fn", lambda tf, x: tf.map_fn(lambda row: tf.matmul(row, row), x), (200, 24, 24))
# fmt: on

if __name__ == "__main__":
    main(OPS, __file__, __doc__)
