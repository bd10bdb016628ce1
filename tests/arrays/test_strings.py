"""Strings and lookup tables."""

import numpy as np
import pytest

import graphc
from tests.arrays.checks import assert_fails, noise
from tests.oracle import assert_matches_tensorflow


def texts(*items):
    return np.array([x if isinstance(x, bytes) else x.encode() for x in items], object)


WORDS = texts(" The cat,  sat\n", "", "naïve Über", "a,b,,c", "x\1", "42!")


def test_joining_and_splitting():
    def build(tf, x):
        grid = tf.reshape(x, [2, 3])
        return [
            tf.string_join([x, "-", x], "|"),
            x + "!",
            [tf.reduce_join(grid, axis, separator="+") for axis in (None, 0, [0, 1], [])],
            tf.reduce_join(grid, -1, keepdims=True),
            tf.string_split(x),
            tf.string_split(x, ", ", skip_empty=False),
            tf.string_split(x, ""),
            tf.strings.split(x),
            tf.strings.split(x, ",", 2),
            tf.equal(x, ""),
            tf.gather(x, [5, 0]),
        ]

    assert_matches_tensorflow(build, WORDS)


def test_editing():
    def build(tf, x):
        return [
            [tf.strings.length(x, unit=unit) for unit in ("BYTE", "UTF8_CHAR")],
            [f(x, code) for f in (tf.strings.lower, tf.strings.upper) for code in ("", "utf-8")],
            tf.string_strip(x),
            tf.substr(x, 0, 3),
            tf.substr(x[2:], 1, -1),
            tf.strings.substr(x[2:], [-4, 1, 2, -3], [2, 0, 5, 1], unit="UTF8_CHAR"),
            tf.encode_base64(x),
            tf.decode_base64(tf.encode_base64(x, pad=True)),
            tf.strings.format("{} and {}", [x[3:4], noise(2, 8)], summarize=2),
        ]

    assert_matches_tensorflow(build, WORDS)


def test_regular_expressions():
    patterns = [r"\w+", "a*", "t$", "[[:punct:][:space:]]", r"\p{Lu}", r"[^\pL\d]", "(?i)THE|.b"]
    patterns += ["", r"\b", r"\p{Latin}+?", r"(?U)\w+\Q,\E"]

    def build(tf, x):
        return [
            [tf.regex_replace(x, pattern, r"<\0>") for pattern in patterns],
            tf.regex_replace(x, r"(\w)(,)?", r"\2\\\1", replace_global=False),
            tf.strings.regex_full_match(x, r"[a-c,]*|\d+[]!]"),
        ]

    assert_matches_tensorflow(build, WORDS, ways=["fed"])


def test_numbers_as_text():
    def build(tf, x, digits):
        whole = tf.cast(x * 100, tf.int32)
        return [
            tf.as_string(x),
            tf.as_string(x, 2, scientific=True),
            tf.as_string(x, shortest=True, width=12),
            tf.as_string(whole, width=5, fill="0"),
            tf.as_string(x > 0),
            tf.string_to_number(digits),
            tf.string_to_number(tf.as_string(whole), tf.int64),
            tf.decode_raw(["abcd", "\0\1\2\3"], tf.uint8),
            tf.decode_raw("abcdefgh", tf.int16, little_endian=False),
        ]

    assert_matches_tensorflow(build, noise(5), texts("1", " -2.5e3 ", ".5", "inf", "0x1F"))


def test_hashes_at_every_length():
    def build(tf, x):
        return [
            tf.string_to_hash_bucket(x, 2**62 - 57),
            tf.string_to_hash_bucket_fast(x, 2**62 - 57),
            tf.string_to_hash_bucket_strong(x, 2**62 - 57, [123, 2**61]),
        ]

    rng = np.random.default_rng(0)
    assert_matches_tensorflow(build, texts(*map(rng.bytes, range(300))), ways=["fed"])


def test_strings_inside_a_loop():
    def build(tf, x):
        return tf.while_loop(
            lambda i, text: tf.strings.length(text) < 12,
            lambda i, text: (i + 1, tf.string_join([text, tf.as_string(i * i)], ",")),
            [0, x[3]],
        )

    assert_matches_tensorflow(build, WORDS)


@pytest.mark.parametrize(
    ("build", "value", "message"),
    [
        (lambda tf, x: tf.string_to_number(x), "1_0", "could not correctly convert"),
        (lambda tf, x: tf.string_to_number(x, tf.int32), "3000000000", "could not correctly"),
        (lambda tf, x: tf.substr(x, 5, 1), "abc", "pos 5 out of range"),
        (lambda tf, x: tf.regex_replace("a", x[0], ""), "(", "Invalid pattern"),
        (lambda tf, x: tf.decode_raw(x, tf.int32), "abc", "multiple of 4"),
        (lambda tf, x: tf.decode_base64(x), "a+b/", "Invalid character"),
    ],
)
def test_bad_text_is_an_error(build, value, message):
    assert_fails(build, texts(value), message)


def test_tables_match_tensorflows(tmp_path):
    (path := tmp_path / "vocabulary.txt").write_text("cat\t7\ndog\t-3\r\n42!\t0\n")

    def build(tf, x):
        lookup = tf.lookup
        pairs = lookup.KeyValueTensorInitializer(["", "42!"], np.array([1, 0], np.int64))
        numbers = lookup.StaticHashTable(
            lookup.TextFileInitializer(str(path), tf.string, 0, tf.float32, 1), 0.5
        )
        lines = lookup.StaticHashTable(
            lookup.TextFileInitializer(str(path), tf.int64, -1, tf.string, -2, 2), "?"
        )
        ids = lookup.StaticVocabularyTable(pairs, 1000)
        with tf.control_dependencies([tf.tables_initializer()]):
            found = ids.lookup(x)
            return found, ids.size(), lines.lookup(found), numbers.lookup(tf.string_split(x, ", "))

    assert_matches_tensorflow(build, WORDS)


def test_index_tables(sess, tmp_path):
    (path := tmp_path / "words").write_text("a\nb\n")
    lookup = graphc.lookup
    ids = [
        lookup.index_table_from_tensor(["a", "b"], default_value=9).lookup(["b", "z"]),
        lookup.index_table_from_tensor([5, 7], 1, dtype=graphc.int32).lookup([7, 8]),
        lookup.index_table_from_file(str(path), num_oov_buckets=1).lookup(["b", "z"]),
    ]
    words = [
        lookup.index_to_string_table_from_tensor(["a", "b"]).lookup(ids[0]),
        lookup.index_to_string_table_from_file(str(path), 1, "-").lookup([0, 1]),
    ]
    with pytest.raises(graphc.errors.FailedPreconditionError, match="not initialized"):
        sess.run(ids[0])
    sess.run(graphc.tables_initializer())
    assert [x.tolist() for x in sess.run(ids)] == [[1, 9], [1, 2], [1, 2]]
    assert [x.tolist() for x in sess.run(words)] == [[b"b", b"UNK"], [b"a", b"-"]]
    with graphc.Session() as other, pytest.raises(graphc.errors.FailedPreconditionError):
        other.run(ids[0])


def test_bad_tables_are_errors(sess, tmp_path):
    repeated = graphc.lookup.index_table_from_tensor(["a", "a"])
    with pytest.raises(graphc.errors.FailedPreconditionError, match="different value for same key"):
        sess.run(repeated.initializer)
    with pytest.raises(graphc.errors.NotFoundError, match="absent"):
        sess.run(graphc.lookup.index_table_from_file(str(tmp_path / "absent")).initializer)
    with pytest.raises(TypeError, match="Keys must be"):
        repeated.lookup(graphc.constant([1]))


def test_mutable_table_is_updated_in_order_inside_a_loop(sess):
    table = graphc.lookup.MutableHashTable(graphc.int32, graphc.float32, [0.0, 1.0])

    def body(i):
        with graphc.control_dependencies([table.insert(i, table.lookup(i - 1) * 2 + 1)]):
            return i + 1

    sess.run(graphc.while_loop(lambda i: i < 3, body, [0]))
    sess.run(table.remove([1, 9]))
    (keys, values), size = sess.run([table.export(), table.size()])
    assert (keys.tolist(), values.tolist(), size) == ([0, 2], [[1, 3], [7, 15]], 2)


def test_tables_with_one_shared_name_are_one(sess):
    pairs = graphc.lookup.KeyValueTensorInitializer(["a"], [1])
    first, second = (graphc.contrib.lookup.HashTable(pairs, -1, "shared") for _ in range(2))
    sess.run(first.init)
    assert sess.run(second.lookup(graphc.constant("a"))) == 1
