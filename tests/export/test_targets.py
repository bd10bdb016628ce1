import importlib.util
import json
import platform
import sys

import pytest

import graphc as tf
from tests.export import tools
from tests.export.tools import HERE, ROOT, assorted, check_from_c, needs, run

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
ZIG_CC = [sys.executable, "-m", "ziglang", "cc"]


@on_x86
@needs("cc", "qemu-x86_64")
def test_the_default_runs_on_any_x86_64(sess, tmp_path):
    # The last one has AVX2, but a system that would not save its registers.
    cpus = ["Opteron_G1", "Nehalem", "SandyBridge", "Haswell", "Haswell,-xsave"]
    emulators = [["qemu-x86_64", "-cpu", cpu] for cpu in cpus]
    check_from_c(sess, tmp_path, None, ["cc", "-pthread"], [], *emulators)


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_aarch64(sess, tmp_path):
    compiler = ["aarch64-linux-gnu-gcc", "-static", "-pthread"]
    check_from_c(sess, tmp_path, "aarch64", compiler, ["qemu-aarch64", "-cpu", "cortex-a53"])


@needs("ziglang", "qemu-arm")
@pytest.mark.parametrize(
    ("cpu", "unit"), [("cortex-m4", "vfp4d16sp"), ("cortex-m7", "fp_armv8d16")]
)
def test_cortex_m(sess, tmp_path, cpu, unit):
    flags = ["-target", "thumb-freestanding-eabihf", f"-mcpu={cpu.replace('-', '_')}+{unit}", "-O2"]
    # qemu-user 7 cannot start a Cortex-M, so a larger core runs the same Thumb code.
    emulator = ["qemu-arm", "-cpu", "max"]
    check_from_c(sess, tmp_path, cpu, [*ZIG_CC, *flags, "-fomit-frame-pointer"], emulator)


@needs("ziglang", "node")
def test_wasm(sess, tmp_path):
    function, x = assorted(sess)
    function.export(tmp_path, target="wasm32")
    sizes, arrays = tools.assorted_arguments(tmp_path, x, tools.expected_outputs(function, x))
    x.tofile(tmp_path / "input")
    lengths = [y.nbytes for y in arrays]
    run("node", HERE / "assorted.js", json.dumps(sizes), json.dumps(lengths), cwd=tmp_path)
    tools.assert_same_bytes_nearly((tmp_path / "output").read_bytes(), arrays[1:])
    with pytest.raises(ValueError, match="exported for wasm32"):
        tf.load(tmp_path)


@needs("ziglang")
def test_the_extras_linker_stands_in_for_cc(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    x = tf.placeholder(tf.float16, [None])
    tf.compile(x * 2, x).export(tmp_path)
    assert tf.load(tmp_path)([1, 2]).tolist() == [2, 4]


def test_without_a_linker_the_rest_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert importlib.util.find_spec("ziglang") is None
    (tmp_path / "libnet.so").write_text("from an earlier export")
    with pytest.warns(UserWarning, match='"link" extra'):
        tf.compile(tf.constant(1.0)).export(tmp_path)
    written = {"libnet.a", "net.h", "net.json", "net.pc", "netConfig.cmake", "net_example.c"}
    assert {x.name for x in tmp_path.iterdir()} == written
    with pytest.raises(FileNotFoundError, match='"link" extra'):
        tf.load(tmp_path)


@needs("cc")
def test_the_same_input_gives_the_same_bytes(tmp_path):
    program = (
        "import sys, graphc as tf; from tests.export import tools\n"
        "session = tf.Session(); functions, shapes = tools.classifier(session)\n"
        "functions['rest'] = tools.assorted(session)[0]\n"
        "tf.export_library(functions, sys.argv[1], shapes=shapes)"
    )
    folders = [tmp_path / "one", tmp_path / "another"]
    for folder in folders:
        run(sys.executable, "-c", program, folder, cwd=ROOT)
    first, second = ({x.name: x.read_bytes() for x in folder.iterdir()} for folder in folders)
    assert [name for name in first if first[name] != second[name]] == []
