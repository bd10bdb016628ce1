"""Printing, parsing and verifying."""

import random
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest

from graphc import ir
from graphc.ir import text
from graphc.ir.parser import parse
from graphc.ir.text import to_text
from graphc.ir.verifier import verify
from tests.ir.random_programs import HOST_FUNCTIONS, random_program

FOLDER = Path(__file__).parent
VECTOR = ir.TensorType(ir.F32, (3,))
EVERYTHING = """\
graphc.ir 1
function (%x: f32[n, 4], %x.1: f32[4], %count: i64) {
  %c0: f32[4] = constant [1.0, -0.0, nan, 1e-07]
  bind %count binds s  # "an op" "my model.py":3
  %0: bool = less_equal i64(0), %count
  check %0, %count {message="\\"{}\\" # is negative", code="INVALID_ARGUMENT"}
  %1: f32[n] = tiled {rows=n, tile=8, scales=[0.5, -inf], flags=[true, none, [f16]]} {  # a/b c.py:14
    %2: f32[n] = fused {
      %3: f32[n] = dot %x, %x.1 {spec="mk,k->m"}
      yield %3
    }
    yield %2
  }
  %4: f32[v] = while %0, %1 binds v (%5: f32[v]) {
    %6: f32[n + v] = concat %5, %1 {axis=0}
    yield bool(false), %6
  }
  %7: f32[h] = host_call %4 {function=@halve, mode="effect", trips=0} binds h
  %8: f32[h1] = host_call %4 {function=@halve, mode="recall", trips=0} binds h1
  %9: f32[h2] = host_call %8 {function=@halve.1, mode="pure", trips=0} binds h2
  if %0 {
    yield
  } else {
    yield
  }
  %10: i64[max(2*s - div(n + 1, 2), 0)] = iota {count=max(2*s - div(n + 1, 2), 0)}
  return %9, %10, c64((1.0, -2.0)) updating %x.1 = %c0
}
"""


def returning(*values):
    return ir.Function(results=list(values))


def test_every_construct_prints_as_it_was_written():
    function = parse(EVERYTHING, HOST_FUNCTIONS)
    assert to_text(function) == EVERYTHING
    assert function.nodes[0].origin == ir.Origin("an op", "my model.py", 3)
    arguments = np.ones((3, 4), np.float32), np.ones(4, np.float32), np.array(2)
    assert [x.tolist() for x in ir.interpret(function, *arguments)[:2]] == [[4, 4], [0, 1]]


def test_the_example_in_the_documentation():
    example = textwrap.dedent(text.__doc__.split("\n\n")[1]) + "\n"
    assert to_text(parse(example)) == example


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_random_programs_survive_the_trip(first):
    for seed in range(first, first + 100):
        function, arguments = random_program(seed)
        verify(function)
        if all(x.size < 5000 for x in function.captures()):
            written = to_text(function, full=True)
            copy = parse(written, HOST_FUNCTIONS)
            assert to_text(copy, full=True) == written
            results = [[x.tobytes() for x in ir.interpret(f, *arguments)] for f in (function, copy)]
            assert results[0] == results[1]


@pytest.mark.parametrize("dtype", sorted(ir.NUMBERS, key=str), ids=str)
def test_constants_keep_every_bit(dtype):
    array = np.frombuffer(np.random.default_rng(0).bytes(3000 * dtype.itemsize), dtype)
    if dtype in ir.INEXACT:
        specials = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 7.038531e-26]
        array = np.concatenate([np.array(specials, dtype), array])
    values = [ir.constant(array.reshape(1, -1)), *map(ir.constant, array[:20])]
    copy = parse(to_text(returning(*values), full=True))
    for old, new in zip(values, copy.results, strict=True):
        assert (old.type, old.constant.tobytes()) == (new.type, new.constant.tobytes())


def test_strings_and_booleans():
    strings = [b"", b'"#\\', bytes(range(256)), b"ends in zero\0"]
    values = [ir.constant(x, ir.STRING) for x in (strings, strings[3])] + [
        ir.constant([True, False])
    ]
    copy = parse(to_text(returning(*values)))
    assert [x.constant.tolist() for x in copy.results] == [strings, strings[3], [True, False]]


def test_a_shortened_constant_is_refused():
    written = to_text(returning(ir.constant(np.arange(100))))
    assert "constant [0, 1, 2, 3, 4, 5, 6, 7, ...]" in written
    with pytest.raises(ir.InvalidIRError, match=r"line 3, column 53: .*shortened.*full=True"):
        parse(written)


def test_the_text_does_not_depend_on_which_symbol_is_older():
    def program(a, b):
        size = ir.sizes.maximum(a, b) + a * b - b
        return ir.trace(lambda x: [ir.iota([size])], ir.TensorType(ir.F32, (a, b)))

    older, newer = ir.Symbol(), ir.Symbol()
    assert to_text(program(older, newer)) == to_text(program(newer, older))


def test_awkward_names_are_made_safe():
    names = ["a/b:0", "a b_0", "7", "c0", "é\n", "f32", "max", "binds", "x.1", "x", "x"]
    parameters = [ir.Value(ir.TensorType(ir.F32, (ir.Symbol(name),)), name) for name in names]
    function = ir.Function(parameters, results=[ir.constant([1, 2])])
    with ir.building(function, ir.Origin('a "b"\n', "C:\\my files/é.py", 7)):
        function.results += [-x for x in parameters]
    written = to_text(function, full=True)
    copy = parse(written)
    assert to_text(copy, full=True) == written
    assert len({x.shape for x in copy.parameters}) == len(names)
    assert copy.nodes[0].origin == function.nodes[0].origin


def test_long_programs():
    def body(x):
        for _ in range(20_000):
            x = x + 1
        return [x]

    written = to_text(ir.trace(body, VECTOR))
    assert to_text(parse(written)) == written


def invalid_programs():
    """Each file holds several, and `# error: ...` ends the line that is at fault."""
    for file in sorted(FOLDER.glob("invalid/*.ir")):
        for program in file.read_text().strip().split("\n\n"):
            yield pytest.param(program, id=f"{file.stem}: {program.split('# error: ')[1][:40]}")


@pytest.mark.parametrize("program", list(invalid_programs()))
def test_invalid_programs_are_blamed_on_the_right_line(program):
    before, after = program.split("# error: ")
    with pytest.raises(ir.InvalidIRError) as caught:
        parse(program, HOST_FUNCTIONS)
    complaint = str(caught.value).splitlines()[0]
    assert complaint.startswith(f"line {len(before.splitlines())}, column ")
    assert after.splitlines()[0] in complaint


def test_errors_point_at_the_token():
    with pytest.raises(ir.InvalidIRError) as caught:
        parse("graphc.ir 1\nfunction () {\n  return %y\n}")
    assert str(caught.value) == "line 3, column 10: %y is not defined\n  return %y\n         ^"


def test_damaged_text_gives_an_error_or_a_valid_function():
    rng, tokens = random.Random(0), re.findall(r"\s+|[%@]?[\w.]+|.", EVERYTHING)
    refused = 0
    for _ in range(1500):
        at = rng.randrange(len(tokens))
        replacement = rng.choice(["", rng.choice(tokens), tokens[at] * 2])
        damaged = [*tokens[:at], replacement, *tokens[at + 1 :] * (rng.random() < 0.9)]
        try:
            written = to_text(parse("".join(damaged), HOST_FUNCTIONS))
        except ir.InvalidIRError as error:
            refused += bool(re.match(r"line \d+, column \d+: ", str(error)))
        else:
            assert to_text(parse(written, HOST_FUNCTIONS)) == written
    assert refused > 900


def _reorder(f):
    f.nodes.reverse()


def _repeat(f):
    f.nodes.append(f.nodes[0])


def _disown(f):
    f.nodes[0].result.node = f.nodes[1]


def _mistype_constant(f):
    f.nodes[0].operands[1].type = VECTOR


def _update_nothing(f):
    f.updated.append(4)


def _bind_unsigned(f):
    f.nodes.append(ir.Node(ir.BIND, [ir.constant(1, ir.I64)], {}, [], binds=[ir.Symbol("k")]))


@pytest.mark.parametrize(
    ("damage", "complaint", "quoted"),
    [
        (_reorder, "operand 1 is not defined before its use", "= neg"),
        (_repeat, "defined twice", "= add"),
        (_disown, "not the one that defines it", "= add"),
        (_mistype_constant, "constant is mistyped", "= add"),
        (_update_nothing, "each update needs a parameter", "return"),
        (_bind_unsigned, "k must be signed", "bind"),
    ],
)
def test_faults_that_only_a_pass_can_make(damage, complaint, quoted):
    function = ir.trace(lambda x: [-(x + 1)], VECTOR)
    damage(function)
    with pytest.raises(ir.InvalidIRError, match=f"{complaint}.*\n.*{quoted}"):
        verify(function)
