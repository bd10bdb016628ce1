"""`graphc ir`, `opt`, `explain` and `profile`, and IR text that runs."""

import json
import os
import random
import re
import subprocess
import sys

import numpy as np
import pytest

import graphc as tf
from graphc import compiler, ir
from graphc.api import STAGES
from graphc.backends.cpu.host import host_target
from graphc.cli import main
from tests.ir.random_programs import HOST_FUNCTIONS, assert_close, random_program

WEIGHTS = np.random.default_rng(0).normal(size=(32, 8)).astype(np.float32)
TEXT = """\
graphc.ir 1
function (%x: f32[n, 2], %total: f32) {
  %0: f32 = add f32(1.0), f32(2.0)
  %1: f32[n, 2] = mul %x, %0  # scale model.py:3
  %2: f32[n, 2] = mul %x, %0
  %3: f32[n, 2] = add %1, %2
  %4: f32 = reduce %3 {combine="add", axes=[0, 1]}
  %5: f32 = add %total, %4
  return %3 updating %total = %5
}
"""
HALVE = """\
from graphc import compiler, ir
from graphc.passes.rewrite import Rules

RULES = Rules()
RULES.on(ir.mul)(lambda node: ir.div(*node.operands))
compiler.register_pass("divide", lambda function, target: RULES.apply(function), before="fuse")
"""


@pytest.fixture
def model(tmp_path, fresh_graph):
    x = tf.placeholder(tf.float32, [None, 32], name="pixels")
    tf.nn.softmax(tf.matmul(x, WEIGHTS, name="dense/MatMul") * 1, name="y")
    return tf.io.write_graph(fresh_graph, tmp_path, "model.pb", as_text=False)


@pytest.fixture
def text(tmp_path):
    (tmp_path / "f.ir").write_text(TEXT)
    return tmp_path / "f.ir"


@pytest.fixture
def graphc(capsys):
    def run(*words, status=0):
        assert main(list(map(str, words))) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def own_pipeline(monkeypatch):
    monkeypatch.setattr(compiler, "PASSES", dict(compiler.PASSES))
    monkeypatch.setattr(compiler, "PIPELINE", list(compiler.PIPELINE))


def test_every_stage_prints(model, graphc):
    texts = {stage: graphc("ir", model, "--stage", stage).out for stage in STAGES}
    assert "MatMul(pixels:0" in texts["graph"]
    assert "%pixels: f32[1, 32]" in texts["ssa"] and "# dense/MatMul model.pb" in texts["ssa"]
    assert "= fused" in texts["optimized"] and "procedure dot_" in texts["loops"]
    assert "define " in texts["llvm"] and "run:" in texts["asm"]


def test_unknown_sizes_are_one_and_that_is_said(model, graphc):
    assert "taking pixels:0 as f32[1, 32]" in graphc("ir", model).err
    out, err = graphc("ir", model, "--input", "pixels=batch,32")
    assert "f32[batch, 32]" in out and not err
    assert "cannot have shape" in graphc("ir", model, "--input", "pixels=4,5", status=1).err


@pytest.mark.parametrize("stage", ["ssa", "optimized"])
def test_a_full_dump_runs_like_the_model(model, graphc, stage):
    flags = ["--input", "pixels=n,32", "--stage", stage]
    assert ", ...]" in graphc("ir", model, *flags).out
    x = np.random.default_rng(1).normal(size=(300, 32)).astype(np.float32)
    (y,) = tf.compile_ir(graphc("ir", model, *flags, "--full").out)(x)
    scores = np.exp(x @ WEIGHTS)
    np.testing.assert_allclose(y, scores / scores.sum(1, keepdims=True), atol=1e-5)


def test_a_diff_shows_only_what_changed(text, graphc):
    out = graphc("opt", text, "--passes", "cse,hoist", "--diff").out
    assert out.splitlines()[:3] == ["--- before cse", "+++ after cse", "@@ -3,6 +3,5 @@"]
    assert [line for line in out.splitlines()[2:] if line[0] in "+-"] == [
        "-  %2: f32[n, 2] = mul %x, %0",
        "-  %3: f32[n, 2] = add %1, %2",
        "+  %3: f32[n, 2] = add %1, %1",
    ]
    assert "+++ after fuse" in graphc("ir", text, "--diff").out


def test_colour_is_for_terminals(text, graphc, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b" not in graphc("ir", text, "--diff").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[31m-" in graphc("ir", text, "--diff").out


def test_opt_prints_and_runs(text, graphc, tmp_path):
    assert graphc("opt", text).out == TEXT
    out = graphc("opt", text, "--passes", "fold,cse,fuse").out
    assert "mul %x, f32(3.0)" in out and "= fused" in out
    np.savez(tmp_path / "in.npz", x=[[1, 2]], total=10)
    out, err = graphc("opt", text, "--run", "--json", "--samples", tmp_path / "in.npz")
    assert json.loads(out) == [[[6, 12]], 28] and not err
    assert "making up x [1, 2], total []" in graphc("opt", text, "--run").err


def test_dead_code_can_be_fused_and_tiled(text, graphc):
    text.write_text(
        TEXT.replace(" updating %total = %5", "").replace("add %total, %4", "neg %total")
    )
    assert "reduce" not in graphc("opt", text, "--passes", "fuse,tile").out


def test_text_saved_on_windows(text, graphc):
    text.write_bytes(b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode())
    assert graphc("opt", text).out == TEXT


def test_arguments_are_checked():
    function = tf.compile_ir(TEXT)
    with pytest.raises(ValueError, match=r"%x is f32\[n, 2\], but its array has shape \[1, 3\]"):
        function(np.ones((1, 3)), 0)
    with pytest.raises(ValueError, match="cannot hold"):
        function(np.ones((1, 2), complex), 0)
    with pytest.raises(TypeError, match="takes 2 arrays"):
        function()


@pytest.mark.parametrize("seed", range(25))
def test_optimised_text_runs(seed):
    function, arguments = random_program(seed)
    expected = ir.interpret(function, *arguments)
    compiler.optimize(function, host_target())
    compiled = tf.compile_ir(ir.to_text(function, full=True), HOST_FUNCTIONS)
    assert_close(compiled(*arguments), expected)


def test_a_users_pass(text, graphc, tmp_path, own_pipeline):
    (tmp_path / "mine.py").write_text(HALVE)
    assert (
        "= div %x" in graphc("opt", text, "--load", tmp_path / "mine.py", "--passes", "divide").out
    )
    x = tf.placeholder(tf.float32, [])
    assert tf.compile(x * 4, x)(2) == 0.5
    with pytest.raises(ValueError, match="'divide' is taken"):
        compiler.register_pass("divide", print)


@pytest.mark.skipif("GRAPHC_TEST_ROUND_TRIPS" in os.environ, reason="broken IR does not parse")
def test_a_users_pass_is_always_verified(own_pipeline, monkeypatch):
    monkeypatch.setattr(compiler, "verify_passes", False)
    compiler.register_pass("backward", lambda f, target: f.nodes.reverse(), before="dce")
    with pytest.raises(ir.InvalidIRError, match="after the pass 'backward'"):
        tf.compile_ir(TEXT)


def test_mistakes_are_one_line(text, model, graphc, tmp_path):
    (tmp_path / "bad.ir").write_text(TEXT.replace("add %1, %2", "add %1, %9"))
    np.savez(tmp_path / "other.npz", z=1)
    for words, message in [
        (["opt", tmp_path / "bad.ir"], "bad.ir: line 6, column 27: %9 is not defined"),
        (["opt", text, "--passes", "fold,unroll"], "there is no pass 'unroll'"),
        (["opt", model], "model.pb"),
        (["ir", text, "--stage", "graph"], "no graph stage"),
        (["profile", text, "--samples", tmp_path / "other.npz"], "no parameter named 'z'"),
        (["profile", model, "--samples", text], "not an .npz file"),
        (["profile", model, "--input", "pixels=2,32", "--runs", "0"], "at least one run"),
    ]:
        (line,) = [x for x in graphc(*words, status=1).err.splitlines() if "making up" not in x]
        assert line.startswith("graphc: error: ") and message in line


def test_damaged_text_gives_only_clear_errors(tmp_path, capsys):
    """Whatever still parses also goes through the passes, and becomes loops."""
    rng, refused = random.Random(0), 0
    for seed in range(int(os.environ.get("GRAPHC_TEST_SEEDS", "12"))):
        function, _ = random_program(seed)
        if any(x.size > 500 for x in function.captures()):
            continue
        if seed % 2:
            compiler.optimize(function, host_target())
        written = re.sub(r"  # .*", "", ir.to_text(function, full=True))
        tokens = re.findall(r'\s+|"[^"]*"|[%@]?[\w.]+|.', written)
        for _ in range(15):
            damaged, at = list(tokens), rng.randrange(len(tokens))
            while not tokens[at].strip(" \n,:=[]"):
                at = rng.randrange(len(tokens))
            alike = [x for x in tokens if x[0] == tokens[at][0] or (x + tokens[at]).isdigit()]
            damaged[at] = rng.choice([*rng.choices(alike, k=4), rng.choice(tokens), "-1", "0", ""])
            (path := tmp_path / "damaged.ir").write_text("".join(damaged))
            for words in (["ir", "--stage", "loops"], ["opt", "--passes", "fold,cse,fuse,tile"]):
                status, err = main([*words, str(path)]), capsys.readouterr().err
                assert not status or re.fullmatch(
                    r"graphc: error: .*line \d+, column \d+: .*\n", err
                )
                refused += status
    assert refused > 100


def test_profile(model, graphc, tmp_path):
    flags = ["--input", "pixels=64,32", "--threads", "1", "--runs", "3"]
    out, err = graphc("profile", model, *flags, "--trace", tmp_path / "trace.json")
    assert "making up pixels:0 [64, 32]" in err
    assert "GFLOP/s" in out and "dense/MatMul" in out and "measured limits" in out
    summary = json.loads(graphc("profile", model, *flags, "--json").out)
    assert summary["runs"] == 3 and summary["limits"]["gflops"] > 0
    assert sum(x["share"] for x in summary["kernels"]) == pytest.approx(1)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(x["ph"] == "X" for x in events) == 3 * len(summary["kernels"])


def test_explain(model, graphc, tmp_path):
    np.savez(tmp_path / "in.npz", pixels=np.ones((5, 32)))
    flags = ["--samples", tmp_path / "in.npz", "--threads", "1"]
    assert not graphc("explain", model, "-o", tmp_path / "r.html", *flags).err
    assert "<title>model.pb" in (tmp_path / "r.html").read_text()
    data = json.loads(graphc("explain", model, "--json", "--no-profile", *flags).out)
    assert data["profile"] is None and data["kernels"][0]["types"] == ["f32[5, 8]"]


def test_a_report_on_text_reads_no_file_that_the_text_names(graphc, text, tmp_path):
    (tmp_path / "private.txt").write_text("\n\na secret\n")
    text.write_text(TEXT.replace("model.py", str(tmp_path / "private.txt")))
    out = graphc("explain", text, "--json", "--no-profile").out
    assert "private.txt" in out and "a secret" not in out


def test_dumps_are_the_same_in_every_process(tmp_path):
    program = "from tests.explain.networks import lstm; f, samples = lstm(); f(*samples)"
    dumps = []
    for seed in "12":
        variables = {"GRAPHC_DUMP": str(tmp_path / seed), "PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", program], env=os.environ | variables, check=True)
        files = (tmp_path / seed).glob("*/*")
        dumps.append({f"{x.parent.name}/{x.name}": x.read_text() for x in files})
    assert dumps[0].keys() == dumps[1].keys() and "002-loss_Mean_0_train/01-ssa.ir" in dumps[0]
    assert [name for name in dumps[0] if dumps[0][name] != dumps[1][name]] == []
