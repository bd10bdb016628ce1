"""Running layers in TensorFlow 1.15 and in graphc alike."""

import numpy as np

from tests.recorded import initialize, sample


def fed(tf, name, shape):
    """Sample values whose batch size is unknown while the graph is built."""
    return tf.placeholder_with_default(sample(name, *shape), [None, *shape[1:]])


def fingerprint(value):
    """An array's shape, and two sums in which each element has its own weight."""
    value = np.asarray(value, np.float32)
    return [str(value.shape), np.dot(sample("fingerprint", 2, value.size), value.ravel())]


def describe(variables):
    return [f"{x.name} {x.shape.as_list()}" for x in variables]


def observe(tf, outputs, updates=(), losses=()):
    """Static shapes, values, losses, gradients, and the variables after the updates."""
    total = tf.add_n([tf.reduce_sum(tf.sin(y)) for y in outputs])
    gradients = [g for g in tf.gradients(total, tf.trainable_variables()) if g is not None]
    others = [x for x in tf.global_variables() if x not in tf.trainable_variables()]
    with tf.Session() as session:
        initialize(tf, session)
        wanted = [outputs, list(losses), [tf.convert_to_tensor(g) for g in gradients]]
        values, losses, gradients = session.run(wanted)
        session.run(list(updates))
        return {
            "shapes": [str(y.shape.as_list()) for y in outputs],
            "variables": describe(tf.global_variables()),
            "trainable": len(tf.trainable_variables()),
            "values": [fingerprint(x) for x in values],
            "losses": losses,
            "gradients": [fingerprint(x) for x in gradients],
            "updated": [fingerprint(x) for x in session.run(others)],
        }


def _plain(value):
    if isinstance(value, dict):
        return {key: _plain(x) for key, x in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(x) for x in value]
    return np.float32(value) if isinstance(value, (float, np.ndarray)) else value


def _settings(layer):
    """The config, less what is unset and the initialisers, which have a case of their own."""
    config = layer.get_config().items()
    kept = {
        key: x
        for key, x in config
        if x is not None and not key.endswith(("_initializer", "layer", "seed", "axis"))
    }
    return " ".join(
        f"{key}={x}" for key, x in sorted(_plain(kept).items()) if not isinstance(x, dict)
    )


def run_layers(tf, *layers_and_shapes):
    layers, outputs = [layer for layer, _ in layers_and_shapes], []
    for layer, shape in layers_and_shapes:
        several = isinstance(shape, list)
        inputs = [fed(tf, f"x{at}", x) for at, x in enumerate(shape if several else [shape])]
        outputs.append(layer(inputs if several else inputs[0]))
    updates, losses = (
        [x for layer in layers for x in getattr(layer, key)] for key in ("updates", "losses")
    )
    return {**observe(tf, outputs, updates, losses), "configs": [_settings(x) for x in layers]}
