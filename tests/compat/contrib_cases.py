import numpy as np

from tests.recorded import initialize, sample


def case_optimizers(tf):
    opt, found = tf.contrib.opt, []
    makers = [
        lambda: opt.LazyAdamOptimizer(0.1),
        lambda: opt.NadamOptimizer(0.1),
        lambda: opt.AdaMaxOptimizer(0.1),
        lambda: opt.AdamWOptimizer(0.05, 0.1),
        lambda: opt.MomentumWOptimizer(0.05, 0.1, 0.9),
        lambda: opt.extend_with_decoupled_weight_decay(tf.train.AdagradOptimizer)(
            0.05, learning_rate=0.1
        ),
    ]
    for make in makers:
        with tf.Graph().as_default(), tf.Session() as session:
            table, scale = tf.get_variable("table", [4, 2]), tf.get_variable("scale", [2])
            rows = tf.placeholder(tf.int32, [2])
            # Linear in each, since TensorFlow may take a gradient before or after the decay.
            loss = tf.reduce_sum(tf.gather(table, rows) * [[1.0, -2], [3, 4]]) + tf.reduce_sum(
                scale * 3
            )
            step = make().minimize(loss)
            initialize(tf, session)
            for pair in ([0, 1], [1, 2], [0, 2]):
                session.run(step, {rows: pair})
            found.append(
                [sorted(x.name for x in tf.global_variables()), session.run([table, scale])]
            )
    return found


def case_scipy(tf):
    x, y = tf.Variable([3.0, 2.0]), tf.Variable(1.0)
    target = tf.placeholder(tf.float32, [])
    loss = tf.reduce_sum(tf.square(x - target)) + tf.square(y + 2)
    interface, seen = tf.contrib.opt.ScipyOptimizerInterface, []
    bounded = interface(loss, var_to_bounds={y: (0, np.inf)}, options={"maxiter": 50})
    constrained = interface(loss, [x], [x[0] - 2], [x[1] - 4], method="SLSQP")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        bounded.minimize(session, {target: 1}, [loss], loss_callback=seen.append)
        first = session.run([x, y])
        constrained.minimize(session, {target: 1})
        return first, seen[0], session.run(x)


def case_hparams(tf):
    def refused(change):
        try:
            change()
        except (ValueError, KeyError) as error:
            return type(error).__name__
        return None

    h = tf.contrib.training.HParams(rate=0.1, sizes=[1, 2], kind="a", on=True, steps=3, path=None)
    h.parse("rate=1e-3, sizes=[4,5, 6],kind=b/c.d,on=false").parse_json('{"rate": 2}')
    h.add_hparam("more", 1)
    h.set_hparam("path", "x")
    bad = ["steps=1.5", "absent=1", "sizes=3", "steps=1,steps=2", "on=maybe", "steps"]
    failures = [refused(lambda text=text: h.parse(text)) for text in bad]
    failures += [refused(lambda x=x: h.set_hparam("steps", x)) for x in (1.5, "1", True, [1])]
    return h.to_json(sort_keys=True), str(h), h.get("absent", 4), "on" in h, failures


def case_vocabulary(tf):
    documents = ["the cat's HTMLParser sat, the cat-like NASA sat", "the dog sat on", ""]
    found = []
    for least in (0, 1):
        processor = tf.contrib.learn.preprocessing.VocabularyProcessor(6, least)
        ids = np.array(list(processor.fit_transform(documents)))
        found += [ids, len(processor.vocabulary_), list(processor.reverse(ids))]
    return found


def case_mnist_batches(tf):
    tf.set_random_seed(3)
    images = ((sample("images", 5, 1, 2, 1) + 0.5) * 255).astype(np.uint8)
    data = tf.contrib.learn.datasets.mnist.DataSet(images, np.arange(5), seed=7)
    return [data.next_batch(2) for _ in range(6)], data.epochs_completed


def case_image_transforms(tf):
    images, image = sample("images", 2, 4, 5, 1), tf.contrib.image
    slant = image.compose_transforms([1, 0.2, 0, 0, 1, 0, 0.03, 0], [1, 0, 0.4, 0, 1.2, 0, 0, 0])
    with tf.Session() as session:
        return session.run(
            [
                image.rotate(images, [0.4, 2.0], "BILINEAR"),
                image.rotate(images[0], 0.4),
                image.translate(images[0, ..., 0], [1.5, -1]),
                image.transform(images, slant, "BILINEAR", [2, 3]),
            ]
        )


def case_k_means(tf):
    found, data = [], sample("points", 12, 2)
    for metric in ["squared_euclidean", "cosine"]:
        with tf.Graph().as_default(), tf.Session() as session:
            points = tf.placeholder(tf.float32, [None, 2])
            model = tf.contrib.factorization.KMeans(points, 3, tf.constant(data[:3]), metric)
            distances, nearest, scores, is_ready, start, step = model.training_graph()
            for op in (tf.global_variables_initializer(), start, step, step):
                session.run(op, {points: data})
            found.append(session.run([distances, nearest, scores, is_ready], {points: data[:4]}))
    return found


def case_glimpses(tf):
    images, glimpse = sample("images", 2, 8, 9, 1), tf.image.extract_glimpse
    with tf.Session() as session:
        return session.run(
            [
                glimpse(images, [2, 3], [[0.1, -0.3], [-0.4, 0.5]]),
                glimpse(images, [2, 3], [[3.0, 4], [5, 2]], False, False),
                glimpse(images, [2, 3], [[0.5, 0.4], [0.3, 0.7]], False, True),
            ]
        )


def case_lookup_and_devices(tf):
    table = tf.contrib.lookup.index_table_from_tensor(mapping=["a", "b"], num_oov_buckets=3)
    spec = tf.DeviceSpec.from_string("/job:ps/task:1/gpu:2")
    inner = tf.DeviceSpec(device_type="CPU", device_index=0)
    with tf.Graph().as_default(), tf.device(spec), tf.device(inner):
        device = tf.no_op().device
    with tf.Session() as session:
        session.run(tf.tables_initializer())
        pairs = tf.contrib.lookup.KeyValueTensorInitializer(["b"], [7])
        other = tf.contrib.lookup.HashTable(pairs, -1, None, "other")
        other.init.run()
        found = [x.lookup(tf.constant(["b", "z"])) for x in (table, other)]
        return session.run(found), spec.to_string(), device
