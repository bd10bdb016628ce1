import numpy as np
import pytest

import graphc as tf


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("k", [2, 20])
def test_top_k_of_long_rows_keeps_ties_in_order_and_nans_last(sess, dtype, k):
    rng = np.random.default_rng(0)
    x = np.stack([rng.permutation(3001), rng.integers(0, 300, 3001), *np.zeros((3, 3001))])
    if dtype is np.float32:
        x[0, ::3] = x[2] = x[3] = np.nan
        x[2, [2000, 3000]], x[4, ::2] = -np.inf, -0.0
    else:
        x[2] = np.iinfo(dtype).min
    want = np.argsort(-x, kind="stable")[:, :k]
    fed = tf.placeholder(dtype, x.shape)
    values, indices = sess.run(tf.nn.top_k(fed, k), {fed: x.astype(dtype)})
    np.testing.assert_array_equal(indices, want)
    np.testing.assert_array_equal(values, np.take_along_axis(x, want, 1))
