import graphc as tf
from graphc import compiler
from tests import primitive_table
from tests.docs.pages import blocks
from tests.primitive_table import PAGE


def snippets(page, language):
    return [x.text for x in blocks(page) if x.language == language]


def test_the_table_of_primitives_is_current():
    assert PAGE.read_text() == primitive_table.page(), "run python -m tests.primitive_table"


def test_the_example_function():
    outputs, total = tf.compile_ir(snippets(PAGE, "")[0])([[1, -0.375]], 1)
    assert outputs.tolist() == [[0, 0.5]] and total == 1.5


def test_the_example_pass(monkeypatch):
    monkeypatch.setattr(compiler, "PASSES", dict(compiler.PASSES))
    monkeypatch.setattr(compiler, "PIPELINE", list(compiler.PIPELINE))
    exec(*snippets(PAGE, "python"), {})
    x = tf.placeholder(tf.float32, [])
    assert tf.compile(tf.log(tf.exp(x)), x)(1000) == 1000
