"""What libraries such as Keras 2, Sonnet, TF-Slim and Tensorpack take from TensorFlow's insides."""

import os
import sys
import tempfile
import types

import numpy as np

from tests.programs.library_cases import module
from tests.recorded import initialize, sample


def case_telling_tensors_apart(tf):
    ops = module(tf, "python.framework.ops")
    x = tf.placeholder(tf.float32, [None, 2])
    things = [x, tf.Variable(1.0), tf.sparse_placeholder(tf.float32), np.ones(2)]
    reachable = module(tf, "python.keras.utils.tf_utils").get_reachable_from_inputs
    return [
        [[isinstance(each, ops._TensorLike), ops.is_dense_tensor_like(each)] for each in things],
        [len(x.shape._dims), ops._as_graph_element(3), ops._get_graph_from_inputs([x]) is x.graph],
        [y in reachable([x], [y]) for y in (tf.exp(x) + 1, tf.ones([2]))],
    ]


def case_asking_for_the_current_device(tf):
    class Probe:
        device = None

        def _set_device_from_string(self, device):
            self.device = device

    inside, outside = Probe(), Probe()
    with tf.device("/job:ps"), tf.device("/cpu:0"):
        tf.get_default_graph()._apply_device_functions(inside)
    tf.get_default_graph()._apply_device_functions(outside)
    return [inside.device, outside.device]


def case_optimisers_derive_directly_from_the_base(tf):
    names = ["AdamOptimizer", "GradientDescentOptimizer", "SyncReplicasOptimizer"]
    return {x: getattr(tf.train, x).__base__ is tf.train.Optimizer for x in names}


def case_wrapping_functions(tf):
    def target(x, rate=0.5, **rest):
        return x

    wrapped = module(tf, "python.util.tf_decorator").make_decorator(target, lambda *args: 7)
    spec = module(tf, "python.util.tf_inspect").getargspec(wrapped)
    made = sys.modules["made"] = types.ModuleType("made", "@@listed\n@@absent")
    made.listed = made.allowed = made.other = made._own = 1
    module(tf, "python.util.all_util").remove_undocumented("made", ["allowed"])
    left = [x for x in sorted(vars(sys.modules.pop("made"))) if not x.startswith("__")]
    flat = tf.contrib.framework.nest.flatten_dict_items({("a", ("b", "c")): (1, (2, 3)), "d": 4})
    return [wrapped(), wrapped.__name__, spec.args, spec.keywords, spec.defaults, left, flat]


def case_parts_of_cells_and_layers(tf):
    cells, x = module(tf, "python.ops.rnn_cell_impl"), tf.constant(sample("x", 2, 3))
    with tf.variable_scope("gates", regularizer={}) as scope:
        linear = module(tf, "contrib.rnn.python.ops.core_rnn_cell")._Linear([x, x], 4, True)
    with module(tf, "python.ops.variable_scope")._pure_variable_scope(scope, reuse=True):
        names = [tf.get_variable("bias").name, tf.add(x, x).name]
    length = module(tf, "python.layers.utils").conv_output_length
    session = tf.Session()
    initialize(tf, session)
    return [
        names,
        session.run([linear([x, 2 * x]), cells._concat(tf.shape(x)[0], tf.TensorShape([4, 5]))]),
        cells._concat(2, 3, static=True),
        [length(n, 3, way, 2, 2) for n in (None, 9, 10) for way in ("same", "valid", "full")],
    ]


def case_parts_of_metrics(tf):
    metrics = module(tf, "python.ops.metrics_impl")
    predictions, labels, weights = metrics._remove_squeezable_dimensions(
        tf.constant([[0.1], [0.6], [0.9]]), tf.constant([0, 1, 0]), tf.constant([[1.0], [2], [3]])
    )
    totals, updates = metrics._confusion_matrix_at_thresholds(
        labels, predictions, [0.3, 0.7], weights, ["tp", "fp"]
    )
    session = tf.Session()
    initialize(tf, session)
    session.run(updates)
    return [weights.shape.as_list(), session.run(updates), {k: x.name for k, x in totals.items()}]


def case_collections_of_messages(tf):
    module(tf, "python.framework.ops").register_proto_function(
        "labels",
        tf.Summary.Value,
        lambda item, export_scope=None: tf.Summary.Value(tag=item["tag"]),
        lambda message, import_scope=None: {"tag": import_scope + "/" + message.tag},
    )
    tf.add_to_collection("labels", {"tag": "first"})
    meta = tf.train.export_meta_graph()
    with tf.Graph().as_default():
        tf.train.import_meta_graph(meta, import_scope="copy")
        return tf.get_collection("labels")


def case_hooks_on_a_plain_session(tf):
    x = tf.placeholder(tf.int32, [])
    hooks = [tf.train.FeedFnHook(lambda: {x: 4})]
    return (
        module(tf, "python.training.monitored_session")
        ._HookedSession(tf.Session(), hooks)
        .run(x * 2)
    )


def case_evaluating_checkpoints(tf):
    training, weight = tf.contrib.training, tf.Variable(3.0)
    step, session = tf.train.create_global_step(), tf.Session()
    session.run([weight.assign(5), step.assign(7)])
    mean, update = tf.metrics.mean(weight)
    tf.summary.scalar("mean", mean)
    with tempfile.TemporaryDirectory() as folder:
        path = tf.train.Saver().save(session, folder + "/model")
        fetches = {"eval_ops": update, "final_ops": [mean, training.get_or_create_eval_step()]}
        hooks = [training.StopAfterNEvalsHook(3), training.SummaryAtEndHook(folder + "/log")]
        found = [
            training.evaluate_once(path, hooks=hooks, **fetches),
            training.evaluate_repeatedly(
                folder,
                hooks=hooks[:1],
                max_number_of_evaluations=1,
                eval_interval_secs=0,
                **fetches,
            ),
        ]
        events = tf.train.summary_iterator(
            os.path.join(folder, "log", *os.listdir(folder + "/log"))
        )
        return [found, [[x.step, y.simple_value] for x in events for y in x.summary.value]]


def case_walking_back(tf):
    x = tf.placeholder(tf.float32, name="x")
    inner = tf.exp(x)
    with tf.control_dependencies([tf.no_op()]):
        y = tf.sin(inner)
    walk = tf.contrib.graph_editor.get_backward_walk_ops
    options = [{}, {"control_inputs": True}, {"inclusive": False}, {"stop_at_ts": [x]}]
    return [sorted(op.name for op in walk(y.op, **each)) for each in options]


def case_a_gradient_seed_with_a_leading_axis_of_one(tf):
    x = tf.constant(sample("x", 3, 2))
    gradient = tf.gradients(tf.reshape(x * x, [2, 3]), x, tf.constant(sample("seed", 1, 2, 3)))
    return tf.Session().run(gradient)


def case_ordinary_differential_equations(tf):
    matrix, start = tf.constant(2 * sample("matrix", 3, 3), tf.float64), np.ones((2, 3))
    integrate, times = tf.contrib.integrate, np.array([0, 0.5, 2, 2.01])

    def slope(y, t):
        return tf.tanh(tf.matmul(y, matrix)) + tf.sin(t)

    adaptive, info = integrate.odeint(slope, start, times, 1e-8, full_output=True)
    paths = [
        adaptive,
        integrate.odeint_fixed(slope, start, times),
        integrate.odeint_fixed(slope, start, times, 0.4, "midpoint"),
    ]
    last = tf.Session().run(info)
    return [
        tf.Session().run([paths, [tf.gradients(x, matrix) for x in paths]]),
        [x.shape.as_list() for x in paths],
        int(last["num_func_evals"]) - 6 * len(last["error_ratio"]),
    ]


def case_a_value_taken_before_an_assignment(tf):
    found = []
    for options in ({"validate_shape": False}, {"use_resource": True}):
        variable = tf.Variable([1.0, 2.0], **options)
        old, size = variable.value(), 2 if "use_resource" in options else 3
        with tf.control_dependencies([old]):
            cleared = tf.assign(variable, tf.zeros([size]), validate_shape=False)
        with tf.control_dependencies([cleared]):
            later = old * 2
        session = tf.Session()
        session.run(variable.initializer)
        found.append(session.run(later))
    return found


def case_attributes_that_subclasses_choose(tf):
    class Stack(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self._layers = [tf.keras.layers.Dense(2), tf.keras.layers.Dense(1)]
            self.loss, self.total_loss, self.targets = "a", "b", "c"

        def call(self, x):
            return self._layers[1](self._layers[0](x))

    model = Stack()
    model(tf.ones([1, 3]))
    shapes = [x.shape.as_list() for x in model.trainable_weights]
    return [shapes, model.loss, model.total_loss, model.targets, hasattr(model, "loss_weights")]
