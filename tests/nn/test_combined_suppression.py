import numpy as np
import pytest

from tests.oracle import assert_matches_tensorflow


@pytest.mark.parametrize(
    ("sets", "limits", "options"),
    [
        (1, (3, 5), {}),
        (3, (20, 40), {"score_threshold": 0.4, "clip_boxes": False, "iou_threshold": 0.1}),
        (3, (2, 10), {"pad_per_class": True}),
    ],
)
def test_combined_non_max_suppression(sets, limits, options):
    random = np.random.default_rng(0)
    boxes = random.uniform(-0.2, 1.2, (2, 11, sets, 4)).astype(np.float32)
    assert_matches_tensorflow(
        lambda tf, *x: list(tf.image.combined_non_max_suppression(*x, *limits, **options)),
        boxes,
        random.random((2, 11, 3), np.float32),
    )
