"""The report, in a real browser."""

import re

import numpy as np
import pytest

import graphc as tf
from tests.browser import browser, page  # noqa: F401
from tests.explain import networks

# ruff: noqa: F811
TABS = ["Source", "Kernels", "Passes", "Memory", "Profile", "Graph"]


@pytest.fixture
def show(page, tmp_path):
    def open_page(report):
        report.save(path := tmp_path / "report.html")
        page.goto(path.as_uri())

    yield open_page
    assert page.errors == []
    assert [url for url in page.requests if not url.endswith("/report.html")] == []


def go_to(page, tab):
    page.locator("#tabs").get_by_text(tab).click()
    return page.locator(f"#{tab.lower()}")


def find(page, words):
    page.get_by_role("searchbox").fill(words)
    page.keyboard.press("Enter")


def reasons(outputs, inputs):
    data = tf.compile(outputs, inputs).explain().data
    return {
        tuple(data["kernels"][x[end]]["op"] for end in ("from", "to")): x["why"]
        for x in data["edges"]
    }


def test_each_boundary_has_its_own_reason():
    x = tf.placeholder(tf.float32, [6, 6])
    power = tf.exp(x, name="exp")
    total = tf.reduce_sum(power, 1, keepdims=True, name="sum")
    sums = tf.cumsum(tf.divide(power, total, name="div"), name="scan")
    product = tf.matmul(x, x, name="product")
    found = reasons(
        [tf.sin(sums, name="sin"), tf.add(product, tf.transpose(product), name="add")], x
    )
    assert "read 2 times" in found["exp", "sum"] and "is a reduce" in found["exp", "sum"]
    (after_scan,) = [why for (source, _), why in found.items() if source == "scan"]
    assert "comes from a scan" in after_scan
    assert "other positions" in found["product", "add"]


def test_a_line_that_came_to_nothing_says_so():
    x = tf.placeholder(tf.float32, [4])
    first = tf.exp(x)
    second = tf.exp(x)
    lines = {x["text"].strip(): x for x in tf.compile(first + second, x).explain().data["lines"]}
    assert lines["first = tf.exp(x)"]["kernels"] == [0]
    assert lines["second = tf.exp(x)"]["removed"] == "cse"


@pytest.mark.parametrize("network", [networks.cnn, networks.lstm])
def test_the_three_questions(network, page, show):
    function, samples = network()
    show(report := function.explain(*samples))
    blocks = report.data["arena"]["blocks"]
    assert max(x["offset"] + x["size"] for x in blocks) == report.data["arena"]["bytes"]
    assert go_to(page, "Memory").locator(".block").count() == len(blocks)
    assert go_to(page, "Profile").locator("tbody tr").count() == len(report.data["kernels"])
    passes = go_to(page, "Passes")
    passes.locator(".list").get_by_text("fuse").click()
    assert "= fused {" in passes.locator(".added").first.inner_text()
    line = go_to(page, "Source").locator("tr", has_text="tf.matmul(x, w) + b")
    line.get_by_title("logits/MatMul", exact=True).first.click()
    assert page.locator("aside h2").inner_text() == "logits/MatMul"
    assert "The reader" in page.locator("aside").inner_text()
    assert page.locator(".card.on").is_visible()
    page.get_by_text("Loops and assembly").click()
    source, loops, assembly = page.locator("#kernels .column").all_inner_texts()
    assert "tf.matmul(x, w)" in source and "= dot" in source
    assert "fma" in loops and re.search(r"\bretq?\b", assembly)


def test_scopes_close_and_open(page, show):
    function, samples = networks.cnn()
    show(function.explain(*samples, profile=False))
    page.get_by_text("Collapse all").click()
    assert page.locator(".scope.open").count() == 0
    before = page.locator(".card").count()
    page.locator(".scope.closed > .head", has_text="loss").click()
    assert page.locator(".scope.open").count() == 1 and page.locator(".card").count() > before
    boxes = [x.bounding_box() for x in page.locator(".card > .body").all()]
    for at, a in enumerate(boxes):
        for b in boxes[:at]:
            assert any(
                a[start] >= b[start] + b[length] or b[start] >= a[start] + a[length]
                for start, length in [("x", "width"), ("y", "height")]
            )
    assert "no profile" in go_to(page, "Profile").inner_text()


def test_names_stay_text(page, show):
    name = "</script><!--<script><img src=x onerror=alert(1)>&amp;$title/__proto__"
    x = tf.placeholder(tf.float32, [4, 4])
    y = tf.cumsum(tf.exp(x))  # <img src=y onerror=alert(2)>
    for op in tf.get_default_graph().get_operations():
        op.origin = op.origin._replace(op=f"{name}/{op.name}")
    report = tf.compile(y + 1, x).explain(np.ones((4, 4)))
    report.data["title"] = name
    show(report)
    for tab in TABS:
        go_to(page, tab)
    find(page, "onerror")
    assert page.locator("h1").inner_text() == name and name in page.locator("aside h2").inner_text()
    assert page.locator("img").count() == 0


def test_in_a_notebook(page):
    x = tf.placeholder(tf.float32, [4])
    page.set_content(tf.compile(tf.exp(x, name="power"), x).explain()._repr_html_())
    assert page.frame_locator("iframe").locator("aside h2").inner_text() == "power"


def test_a_program_without_kernels(page, show):
    show(tf.compile(tf.constant(1) + 1).explain(profile=True))
    assert all(go_to(page, tab).is_visible() for tab in TABS)


def test_ten_thousand_nodes(page, show):
    x = h = tf.placeholder(tf.float32, [4, 4])
    for _ in range(2500):
        h = tf.tanh(tf.matmul(h, x) * h + x)
    show(report := tf.compile(h, x).explain())
    assert report.data["nodes"] >= 10_000
    find(page, "MatMul_2345")
    assert page.locator("aside h2").inner_text() == "MatMul_2345"
    assert page.locator(".card.on").is_visible() and page.locator(".card, .scope").count() < 150
    assert all(go_to(page, tab).is_visible() for tab in TABS)
