"""The input programs that `benchmarks.input` times, and the files that they read.

Each takes the module `tf` and the files, and gives what to fetch, or a function of the session, and how
often.
"""

import io
from pathlib import Path

import numpy as np
from PIL import Image

import graphc

FEATURES, WORDS, SIDE = 8, 5000, 128
PROGRAMS = {}


def program(name):
    return lambda build: PROGRAMS.setdefault(name, build)


def next_of(tf, dataset):
    iterator = tf.data.make_initializable_iterator(dataset)
    tf.add_to_collection("iterators", iterator.initializer)
    return iterator.get_next()


def arrays(width):
    generator = np.random.default_rng(0)
    return generator.integers(0, 256, (20_000, width), np.uint8), generator.integers(0, 10, 20_000)


def in_memory(width, batch, trains):
    def build(tf, files):
        rows = tf.data.Dataset.from_tensor_slices(arrays(width)).shuffle(10_000).repeat()
        rows = rows.map(lambda x, y: (tf.cast(x, tf.float32) / 255 - 0.5, y))
        x, y = next_of(tf, rows.batch(batch).prefetch(1))
        if not trains:
            return [x, y], 100_000 // batch
        logits = tf.matmul(x, tf.Variable(tf.zeros([width, 10])))
        loss = tf.reduce_mean(
            tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits)
        )
        return tf.train.GradientDescentOptimizer(0.1).minimize(loss), 100_000 // batch

    return build


def wanted(tf):
    return {
        "x": tf.FixedLenFeature([FEATURES], tf.float32),
        "y": tf.FixedLenFeature([], tf.int64),
        "name": tf.FixedLenFeature([], tf.string),
    }


def from_file(kind, batch, share, transform):
    """`share` of the file's rows are read."""

    def build(tf, files):
        reader = tf.data.TFRecordDataset if kind == "records" else tf.data.TextLineDataset
        dataset = transform(tf, reader(files[kind]).repeat(), batch).prefetch(1)
        return next_of(tf, dataset), int(files["rows"] * share) // batch

    return build


def parse_batches(tf, rows, batch):
    return rows.batch(batch).map(lambda x: tf.parse_example(x, wanted(tf)), num_parallel_calls=2)


def parse_each(tf, rows, batch):
    return rows.map(lambda x: tf.parse_single_example(x, wanted(tf))).batch(batch)


def parse_each_sparse(tf, rows, batch):
    def parse(record):
        found = tf.parse_single_example(record, {"x": tf.VarLenFeature(tf.float32)})
        return tf.sparse.to_dense(found["x"])

    return rows.map(parse).padded_batch(batch, [None])


def parse_csv(tf, rows, batch):
    return rows.batch(batch).map(lambda x: tf.decode_csv(x, [[0.0]] * FEATURES))


def parse_mixed_csv(tf, rows, batch):
    return rows.map(lambda x: tf.decode_csv(x, [[0], [""], [0.0], [""], [0.0], [0]])).batch(batch)


PROGRAMS |= {
    "memory, 8 wide, batches of 32": in_memory(8, 32, trains=False),
    "memory, 8 wide, training": in_memory(8, 32, trains=True),
    "memory, 784 wide, batches of 100": in_memory(784, 100, trains=False),
    "memory, 784 wide, training": in_memory(784, 100, trains=True),
    "records, read": from_file("records", 1000, 1, lambda tf, rows, batch: rows.batch(batch)),
    "records, parsed in batches of 1000": from_file("records", 1000, 1, parse_batches),
    "records, parsed in batches of 32": from_file("records", 32, 0.2, parse_batches),
    "records, parsed one by one": from_file("records", 100, 0.2, parse_each),
    "records, of varying length": from_file("records", 100, 0.02, parse_each_sparse),
    "CSV, decoded in batches": from_file("csv", 1000, 0.5, parse_csv),
    "CSV, of mixed types, one by one": from_file("census", 100, 0.05, parse_mixed_csv),
}


def read(tf, reader, *paths):
    return reader.read(tf.train.string_input_producer(list(paths)))[1]


def digit(tf, record):
    found = tf.parse_single_example(
        record, {"x": tf.FixedLenFeature([], tf.string), "y": tf.FixedLenFeature([], tf.int64)}
    )
    image = tf.decode_raw(found["x"], tf.uint8)
    image.set_shape([784])
    return tf.cast(image, tf.float32) / 255 - 0.5, tf.cast(found["y"], tf.int32)


def distorted(tf, image, side):
    image = tf.random_crop(tf.cast(image, tf.float32), [side, side, 3])
    image = tf.image.random_brightness(tf.image.random_flip_left_right(image), 63)
    return tf.image.per_image_standardization(tf.image.random_contrast(image, 0.2, 1.8))


def photo(tf, data):
    return distorted(tf, tf.image.resize_images(tf.image.decode_jpeg(data, 3), [96, 96]), 64)


@program("queues, small records")
def queued_records(tf, files):
    record = read(tf, tf.TFRecordReader(), files["records"])
    return tf.train.shuffle_batch(tf.parse_single_example(record, wanted(tf)), 32, 1000, 100), 500


@program("queues, raw digits")
def queued_digits(tf, files):
    record = read(tf, tf.TFRecordReader(), files["digits"])
    return tf.train.shuffle_batch(digit(tf, record), 100, 1300, 1000, num_threads=2), 150


@program("queues, CIFAR-10")
def queued_cifar(tf, files):
    data = tf.decode_raw(read(tf, tf.FixedLengthRecordReader(3073), files["cifar"]), tf.uint8)
    label = tf.reshape(tf.cast(tf.strided_slice(data, [0], [1]), tf.int32), [1])
    image = tf.transpose(tf.reshape(tf.strided_slice(data, [1], [3073]), [3, 32, 32]), [1, 2, 0])
    return tf.train.shuffle_batch([distorted(tf, image, 24), label], 128, 1384, 1000, 16), 60


@program("queues, CSV")
def queued_csv(tf, files):
    columns = tf.decode_csv(read(tf, tf.TextLineReader(), files["csv"]), [[0.0]] * FEATURES)
    return tf.train.batch([tf.stack(columns[1:]), columns[0]], 32), 500


@program("queues, slices")
def queued_slices(tf, files):
    x, y = tf.train.slice_input_producer(arrays(784))
    return tf.train.batch([tf.cast(x, tf.float32) / 255, y], 64, capacity=256), 300


@program("queues, JPEG files")
def queued_photos(tf, files):
    return tf.train.batch([photo(tf, read(tf, tf.WholeFileReader(), *files["photos"]))], 32, 2), 40


@program("map, JPEG files in parallel")
def mapped_photos(tf, files):
    paths = tf.data.Dataset.from_tensor_slices(files["photos"]).repeat()
    return next_of(tf, paths.map(lambda x: photo(tf, tf.read_file(x)), 4).batch(32).prefetch(1)), 40


@program("map, raw digits in parallel")
def mapped_digits(tf, files):
    rows = tf.data.TFRecordDataset(files["digits"]).repeat().map(lambda x: digit(tf, x), 4)
    return next_of(tf, rows.shuffle(1000).batch(100).prefetch(1)), 300


@program("map, py_func")
def mapped_python(tf, files):
    rows = tf.data.Dataset.from_tensor_slices(arrays(8)[0]).repeat()
    return next_of(tf, rows.map(lambda x: tf.py_func(np.flip, [x], tf.uint8)).batch(32)), 300


@program("interleave")
def interleaved(tf, files):
    paths = tf.data.Dataset.from_tensor_slices([files["records"]] * 8).repeat()
    records = paths.interleave(tf.data.TFRecordDataset, 4, 1, num_parallel_calls=4)
    return next_of(tf, records.shuffle(1000).batch(100)), 500


def vocabulary(tf, words):
    numbers = tf.range(len(words), dtype=tf.int64)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(words, numbers), 0)


def sentences(tf, files):
    table = vocabulary(tf, [f"word{at}" for at in range(WORDS)])
    lines = tf.data.TextLineDataset(files["text"]).repeat()
    words = lines.map(lambda x: tf.string_split([x]).values).filter(lambda x: tf.size(x) > 0)
    return words.map(table.lookup).map(lambda x: (tf.concat([[1], x], 0), tf.size(x)))


@program("text, padded")
def padded_text(tf, files):
    return next_of(tf, sentences(tf, files).shuffle(1000).padded_batch(64, ([None], []))), 200


@program("text, in buckets")
def bucketed_text(tf, files):
    buckets = tf.data.experimental.bucket_by_sequence_length(lambda _, n: n, [10, 20], [64] * 3)
    return next_of(tf, sentences(tf, files).apply(buckets)), 200


@program("generator")
def generated(tf, files):
    x, y = arrays(8)
    rows = tf.data.Dataset.from_generator(lambda: zip(x, y, strict=True), (tf.uint8, tf.int64))
    return next_of(tf, rows.repeat().batch(32)), 200


@program("py_func in a step")
def python_in_step(tf, files):
    w = tf.Variable(tf.ones([32, 32]))
    return tf.reduce_sum(tf.py_func(np.tanh, [w @ w], tf.float32) * w), 5000


@program("strings, hashed and crossed")
def string_features(tf, files):
    generator = np.random.default_rng(0)
    rows = tuple(
        np.char.add("id", generator.integers(0, n, 200_000).astype(str)) for n in (99, 1e7)
    )
    a, b = next_of(tf, tf.data.Dataset.from_tensor_slices(rows).repeat().batch(256))
    found = vocabulary(tf, [f"id{at}" for at in range(99)]).lookup(a)
    crossed = tf.sparse.cross_hashed([a[:, None], b[:, None]], 1000).values
    return found + tf.string_to_hash_bucket_fast(b, 1000) + crossed, 700


def summarized(histograms):
    def build(tf, files):
        w = tf.Variable(tf.random_normal([784, 10]))
        loss = tf.reduce_mean(tf.square(tf.ones([32, 784]) @ w))
        train = tf.train.GradientDescentOptimizer(1e-4).minimize(loss)
        for at in range(10):
            tf.summary.scalar(f"scalar{at}", loss * at)
        for at in range(histograms):
            tf.summary.histogram(f"histogram{at}", w * at)
        merged, writer = tf.summary.merge_all(), tf.summary.FileWriter(files["logs"])
        return lambda session: writer.add_summary(session.run([train, merged])[1], 1), 1000

    return build


PROGRAMS |= {"summaries, scalars": summarized(0), "summaries, histograms too": summarized(4)}


def write_records(path, rows):
    with graphc.io.TFRecordWriter(path) as writer:
        for row in rows:
            example = graphc.train.Example()
            for key, (kind, values) in row.items():
                getattr(example.features.feature[key], f"{kind}_list").value.extend(values)
            writer.write(example.SerializeToString())


def jpeg(generator):
    coarse = Image.fromarray(generator.integers(0, 256, (16, 16, 3), np.uint8))
    coarse.resize((SIDE + generator.integers(32), SIDE)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def write_files(folder, rows):
    kinds = "records", "digits", "csv", "census", "cifar", "text", "logs"
    files = {"rows": rows, **{kind: f"{folder}/{kind}" for kind in kinds}}
    generator = np.random.default_rng(0)
    numbers = generator.normal(size=(10_000, FEATURES)).astype(np.float32)
    small = (
        {"x": ("float", x), "y": ("int64", [at]), "name": ("bytes", [b"example %d" % at])}
        for at, x in enumerate(numbers)
    )
    write_records(files["records"], small)
    np.savetxt(files["csv"], numbers, "%.5f", ",")
    for path in map(Path, (files["records"], files["csv"])):
        path.write_bytes(path.read_bytes() * (rows // len(numbers)))
    digits = zip(*arrays(784), strict=True)
    write_records(
        files["digits"], ({"x": ("bytes", [x.tobytes()]), "y": ("int64", [y])} for x, y in digits)
    )
    census = (
        f"{at % 90},job{at % 9},{x:.3f},,{x * 9:.1f},1\n" for at, x in enumerate(numbers.flat)
    )
    Path(files["census"]).write_text("".join(census))
    Path(files["cifar"]).write_bytes(generator.bytes(3073 * 5000))
    lines = (generator.integers(WORDS, size=n) for n in generator.integers(30, size=10_000))
    Path(files["text"]).write_text("\n".join(" ".join(f"word{x}" for x in y) for y in lines))
    files["photos"] = [f"{folder}/{at}.jpg" for at in range(100)]
    for path in files["photos"]:
        Path(path).write_bytes(jpeg(generator))
    return files
