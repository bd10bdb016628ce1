"""Input pipelines whose answers TensorFlow 1.15 has given."""

import contextlib
import os
import tempfile

import numpy as np


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value


def drain(tf, session, fetches, feed_dict=None):
    """All results until the end, with the name of each error in its place."""
    found = []
    while len(found) < 60:
        try:
            found.append(plain(session.run(fetches, feed_dict)))
        except tf.errors.OutOfRangeError:
            break
        except tf.errors.OpError as error:
            found.append(type(error).__name__)
    return found


def contents(tf, *datasets):
    answers = []
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        for dataset in datasets:
            iterator = tf.data.make_initializable_iterator(dataset)
            session.run(iterator.initializer)
            shapes = [x.as_list() if x else None for x in tf.nest.flatten(iterator.output_shapes)]
            answers.append([shapes, drain(tf, session, iterator.get_next())])
    return answers


def numbers(tf, *datasets):
    return contents(tf, *(x.batch(1000) for x in datasets))


@contextlib.contextmanager
def files(*texts):
    with tempfile.TemporaryDirectory() as folder:
        paths = [os.path.join(folder, f"{at}.txt") for at in range(len(texts))]
        for at, path in enumerate(paths):
            with open(path, "wb") as file:
                file.write(texts[at])
        yield paths


def case_order(tf):
    ten = tf.data.Dataset.range(10)
    return numbers(
        tf,
        tf.data.Dataset.range(9, -4, -3),
        ten.skip(3).take(4).repeat(2).concatenate(ten.shard(3, 1)),
        ten.take(0).repeat().concatenate(ten.skip(-1)).concatenate(ten.take(-1).prefetch(2)),
        ten.filter(lambda x: x % 3 > 0).cache().repeat(2),
        ten.take(4).flat_map(lambda x: tf.data.Dataset.range(x)),
        ten.take(6).interleave(lambda x: tf.data.Dataset.range(10 * x, 13 * x), 3, 2),
        ten.take(3).interleave(lambda x: tf.data.Dataset.range(20 * x, 20 * x + 9), 3),
    )


def case_seeded_shuffles(tf):
    ten = tf.data.Dataset.range(10)
    return numbers(
        tf,
        ten.shuffle(5, seed=3),
        ten.shuffle(5, seed=3).repeat(3),
        ten.shuffle(50, seed=0, reshuffle_each_iteration=False).repeat(2),
        ten.shuffle(4, seed=3).skip(1).repeat(2),
        ten.apply(tf.data.experimental.shuffle_and_repeat(10, 2, seed=7)),
        tf.data.Dataset.from_tensor_slices(list("abcdefg")).shuffle(7, seed=1),
    )


def case_structures(tf):
    data = {"x": np.arange(10.0, dtype="f").reshape(5, 2), "y": (list("abcde"), [5, 4, 3, 2, 1])}
    rows = tf.data.Dataset.from_tensor_slices(data)
    return contents(
        tf,
        rows.batch(2).shuffle(3, seed=1),
        rows.map(lambda row: [tf.reduce_sum(row["x"]) * 2, row["y"][0]]).batch(2, True),
        tf.data.Dataset.zip((rows.batch(4).unbatch().take(2), tf.data.Dataset.range(9))),
        tf.data.Dataset.from_tensors([1, 2]).repeat(2).enumerate(5),
    )


def case_ragged_elements(tf):
    ragged = tf.data.Dataset.range(1, 6).map(lambda n: tf.fill([n], n))
    data = tf.data.experimental
    return contents(
        tf,
        ragged.shuffle(3, seed=2).padded_batch(2, [None]),
        ragged.map(lambda x: (x, "a")).padded_batch(3, ([5], []), (np.int64(-1), "")),
        ragged.batch(2),
        ragged.padded_batch(3, [3]),
        ragged.apply(data.bucket_by_sequence_length(tf.size, [3], [2, 2])),
        ragged.apply(
            data.bucket_by_sequence_length(tf.size, [3, 7], [2, 2, 1], pad_to_bucket_boundary=True)
        ),
    )


def case_windows(tf):
    seven, data = tf.data.Dataset.range(7), tf.data.experimental
    return contents(
        tf,
        seven.window(3, 2).flat_map(lambda x: x.batch(3)),
        seven.window(2, 4, 2, True).flat_map(lambda x: x.batch(3)),
        seven.window(3, 1, 2).map(lambda x: x.reduce(np.int64(0), lambda a, b: a + b)).batch(9),
        seven.apply(data.group_by_window(lambda x: x % 2, lambda key, x: x.batch(9), 3)),
        seven.apply(tf.contrib.data.sliding_window_batch(5)),
        seven.apply(data.scan(np.int64(1), lambda a, b: (a + b, a))).batch(9),
        seven.apply(data.take_while(lambda x: x < 4)).batch(9),
        seven.map(lambda x: x // 3).apply(data.unique()).batch(9),
        data.choose_from_datasets([seven, data.Counter(50, 5)], seven.map(lambda x: x % 2)).batch(
            9
        ),
    )


def case_a_failing_element_costs_only_itself(tf):
    picked = tf.data.Dataset.from_tensor_slices([0, 1, 7, 2, 1, 9, 0]).map(
        lambda at: tf.gather([1.5, 2.5, 3.5], at)
    )
    return contents(tf, picked, picked.apply(tf.data.experimental.ignore_errors()).batch(3))


def case_functions_with_captures(tf):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    scale, offset = tf.Variable(3, use_resource=True), tf.reduce_sum([1, 2])
    words = tf.data.Dataset.from_tensor_slices(["b", "c", "a"])
    lines = tf.data.Dataset.from_tensor_slices(["a b", "b", "c a b"])

    def halve(x):
        half = tf.py_func(lambda n: np.float32([n / 2]), [x], tf.float32)
        return half * 2

    def generate(count):
        return ((at, [at] * at) for at in range(count))

    return contents(
        tf,
        words.map(lambda x: table.lookup(x) + offset).map(lambda x: x * scale).batch(3),
        lines.map(lambda x: table.lookup(tf.string_split([x]).values)),
        tf.data.Dataset.range(2).map(halve, num_parallel_calls=2),
        tf.data.Dataset.range(4).map(lambda x: tf.cond(x > 1, lambda: x * x, lambda: -x)).batch(4),
        tf.data.Dataset.from_generator(generate, (tf.int32, tf.int64), ([], [None]), args=[3]),
    )


def case_iterators(tf):
    limit, handle = tf.placeholder(tf.int64, []), tf.placeholder(tf.string, [])
    counting, letters = tf.data.Dataset.range(limit), tf.data.Dataset.range(7, 9)
    shared = tf.data.Iterator.from_structure(tf.int64, tf.TensorShape([]))
    one_shot = letters.make_one_shot_iterator()
    chosen = tf.data.Iterator.from_string_handle(handle, tf.int64, []).get_next()
    element = shared.get_next()
    with tf.Session() as session:
        answers = [element.name, drain(tf, session, element)[0]]
        for dataset in (counting, letters):
            session.run(shared.make_initializer(dataset), {limit: 3})
            answers.append(drain(tf, session, element + 1))
        session.run(shared.make_initializer(counting), {limit: 2})
        for iterator in (one_shot, shared):
            answers.append(
                drain(tf, session, chosen, {handle: session.run(iterator.string_handle())})
            )
        looped = tf.data.Dataset.range(9).make_one_shot_iterator()
        total = tf.while_loop(lambda x: x < 9, lambda x: x + looped.get_next(), [np.int64(0)])
        return [
            *answers,
            session.run(total),
            session.run(tf.data.experimental.cardinality(letters)),
        ]


def feature(tf, values):
    if isinstance(values[0], bytes):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))
    if isinstance(values[0], float):
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def features(tf, **named):
    return tf.train.Features(feature={key: feature(tf, x) for key, x in named.items()})


def example(tf, **named):
    return tf.train.Example(features=features(tf, **named)).SerializeToString()


def case_examples(tf):
    serialized = [
        example(tf, a=[1, -(2**62)], b=[0.5, 1.5, 2.5], c=[b"x", b"\0y"], at=[4, 1, 2]),
        example(tf, a=[3, 4], other=[1]),
        example(tf, b=[7.0], c=[b""], at=[0]),
    ]
    fixed = {"a": tf.FixedLenFeature([2, 1], tf.int64, [8, 9])}
    wanted = {
        "b": tf.FixedLenSequenceFeature([], tf.float32, True, -1.0),
        "c": tf.VarLenFeature(tf.string),
        **fixed,
    }
    rows = tf.data.Dataset.from_tensor_slices(serialized)
    sparse = {"s": tf.SparseFeature("at", "b", tf.float32, 5)}
    with tf.Session() as session:
        whole = plain(session.run([tf.parse_example(serialized, x) for x in (wanted, sparse)]))
    singles = rows.map(lambda x: tf.parse_single_example(x, wanted))
    return whole, contents(
        tf,
        singles.map(lambda x: (x["b"], x["c"].values)),
        singles.map(lambda x: x["c"]).batch(2),
        singles.map(lambda x: x["c"]).batch(3).unbatch(),
        rows.map(lambda x: tf.parse_single_example(x, fixed)["a"] + 1).batch(3),
        rows.map(lambda x: tf.parse_single_example(x, {"b": tf.FixedLenFeature([1], tf.float32)})),
        rows.map(
            lambda x: tf.parse_single_example(x, {"c": tf.VarLenFeature(tf.int64)})["c"].values
        ),
    )


def case_sequence_examples(tf):
    def sequence(length, **lists):
        lists = {
            k: tf.train.FeatureList(feature=[feature(tf, x) for x in v]) for k, v in lists.items()
        }
        return tf.train.SequenceExample(
            context=features(tf, length=[length]),
            feature_lists=tf.train.FeatureLists(feature_list=lists),
        ).SerializeToString()

    serialized = [sequence(2, x=[[1.0, 2.0], [3.0, 4.0]], w=[[b"a"], [b"b", b"c"]]), sequence(0)]
    context = {"length": tf.FixedLenFeature([], tf.int64), "none": tf.VarLenFeature(tf.int64)}
    lists = {
        "x": tf.FixedLenSequenceFeature([2], tf.float32, True),
        "w": tf.VarLenFeature(tf.string),
    }
    parsed = [tf.parse_single_sequence_example(x, context, lists) for x in serialized]
    with tf.Session() as session:
        return plain(
            session.run([parsed, tf.io.parse_sequence_example(serialized, context, lists)])
        )


def case_csv(tf):
    rows = ['1,2.5,"a,""b"""', ",1e3,c", "x,1,d", "1,2", '1,2,a"b', "3,,d"]
    defaults = [[7], tf.constant([], tf.float32), [""]]
    text = b'id,name,score\n1,"two\nlines",0.5\n2,b,\n3,NA,2\n'
    with files(text) as paths:
        data = tf.data.experimental
        return contents(
            tf,
            tf.data.Dataset.from_tensor_slices(rows).map(lambda x: tf.decode_csv(x, defaults)),
            data.CsvDataset(paths, [tf.int64, [-1.0]], header=True, select_cols=[0, 2]).batch(3),
            data.make_csv_dataset(
                paths, 2, label_name="id", na_value="NA", num_epochs=1, shuffle=False
            ),
        )


def case_file_datasets(tf):
    with files(b"a\r\n\nb", b"HH112233F") as paths:
        pattern = os.path.join(os.path.dirname(paths[0]), "*.txt")
        names = tf.data.Dataset.list_files(pattern, shuffle=False)
        return contents(
            tf,
            tf.data.TextLineDataset(paths).batch(9),
            tf.data.TextLineDataset(names, num_parallel_reads=2).batch(9),
            names.map(tf.read_file),
            tf.data.FixedLengthRecordDataset(paths[1], 2, 2, 1).batch(9),
        )


def case_queues(tf):
    named = tf.FIFOQueue(9, [tf.int32, tf.string], [[], [1]], names=["n", "s"])
    padding = tf.PaddingFIFOQueue(9, tf.float32, [[None]])
    shuffling = tf.RandomShuffleQueue(20, 2, tf.int32, [[]], seed=3)
    priority = tf.PriorityQueue(9, [tf.string], [[]])
    with tf.Session() as session:
        session.run(named.enqueue_many({"n": [1, 2, 3], "s": [["a"], ["b"], ["c"]]}))
        for row in ([1.0], [2.0, 3.0]):
            session.run(padding.enqueue([row]))
        session.run(shuffling.enqueue_many([list(range(10))]))
        session.run(priority.enqueue_many([[5, -1, 3], ["c", "a", "b"]]))
        answers = [session.run(named.size()), named.dequeue().keys() == {"n", "s"}]
        session.run([x.close() for x in (named, padding, shuffling, priority)])
        fetches = [named.dequeue_many(2), named.dequeue(), padding.dequeue_up_to(5)]
        fetches += [shuffling.dequeue_up_to(7), priority.dequeue()]
        answers += [drain(tf, session, x) for x in fetches]
        return [*answers, drain(tf, session, padding.enqueue([[1.0]]))[0]]


def case_a_step_that_enqueues_and_dequeues(tf):
    queue = tf.FIFOQueue(1, tf.int32, [[]])
    area = tf.contrib.staging.StagingArea([tf.int32], [[]], capacity=1)
    x = tf.placeholder(tf.int32, [])
    takes, puts = [queue.dequeue(), area.get()], [queue.enqueue(x), area.put([x])]
    with tf.Session() as session:
        answers = [session.run([takes, puts], {x: 1})[0]]
        session.run(puts, {x: 2})
        return [*answers, session.run([takes, puts], {x: 3})[0], session.run(area.size())]


def run_with_threads(tf, fetches):
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(session, coordinator)
        answers = [drain(tf, session, x) for x in fetches]
        coordinator.request_stop()
        coordinator.join(threads)
    return answers


def case_producers_and_readers(tf):
    with files(b"head\n1,2\n3,4\n", b"head\n5,6") as paths:

        def names():
            return tf.train.string_input_producer(paths, num_epochs=2, shuffle=False)

        key, line = tf.TextLineReader(skip_header_lines=1).read(names())
        row = tf.stack(tf.decode_csv(line, [[0], [0]]))
        key = tf.regex_replace(key, ".*/", "")
        x, y = tf.train.slice_input_producer([[1, 2, 3], list("abc")], 1, shuffle=False)
        ragged = tf.range(tf.train.range_input_producer(4, 1, shuffle=False).dequeue())
        fetches = [
            tf.train.batch([key, row], 4, capacity=2, allow_smaller_final_batch=True),
            tf.train.maybe_batch({"x": x, "y": y}, tf.not_equal(x, 2), 2),
            tf.train.batch(
                [ragged, tf.string_split([tf.as_string(tf.size(ragged))])], 4, dynamic_pad=True
            ),
            tf.train.shuffle_batch([tf.train.limit_epochs(tf.range(6), 1)], 3, 9, 7, 1, 5, True),
            tf.WholeFileReader().read(names())[1],
            tf.FixedLengthRecordReader(3, 5).read_up_to(names(), 9)[1],
        ]
        summaries = [x.op.name for x in tf.get_collection("summaries")]
        return run_with_threads(tf, fetches), summaries, [x.name for x in tf.local_variables()]
