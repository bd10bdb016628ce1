"""Real TensorBoard, in a browser, shows what a program wrote. It is slow: see `make test-all`."""

import numpy as np
import pytest

import graphc as tf
from tests.browser import browser, page  # noqa: F401
from tests.checkpoints.models import classifier

# For each dashboard, what it draws and how many at least.
_DRAWN = {
    "scalars": ("tf-scalar-card path.line", 1),
    "histograms": ("vz-histogram-timeseries path.outline", 5),
    "images": ("tf-image-loader img", 1),
    "text": ("tf-markdown-view p", 1),
    "graphs": ("tf-graph-scene g.node", 5),
}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    from tensorboard import program

    folder = str(tmp_path_factory.mktemp("logs"))
    with tf.Graph().as_default():
        classifier(tf)
        w = tf.trainable_variables()[0]
        tf.summary.histogram("weights", w)
        tf.summary.image("weights_image", w[None, :, :, None])
        tf.summary.text("note", "Training **goes on**")
        with tf.train.MonitoredTrainingSession(
            checkpoint_dir=folder, save_summaries_steps=1
        ) as session:
            for _ in range(10):
                session.run(tf.get_collection("train_op"), {"x:0": np.eye(3, 4)})
    server = program.TensorBoard()
    server.configure(logdir=folder, host="127.0.0.1", port=0, load_fast="false")
    return server.launch()


@pytest.mark.parametrize("dashboard", _DRAWN)
def test_tensorboard_draws(address, page, dashboard):  # noqa: F811
    selector, count = _DRAWN[dashboard]
    page.goto(f"{address}#{dashboard}")
    page.locator(selector).nth(count - 1).wait_for(state="attached", timeout=15000)
    assert page.locator(selector).count() >= count
