"""Where the generated CSV reader gives an answer, it is that of the general one."""

import numpy as np

from graphc.formats import plain_csv
from graphc.formats.csv import Dialect
from graphc.ops.host.encodings import parse_number

FIELDS = """|0|-0|-0.0|7| 12|12 |-|.|.5|5.|-.25|1.2.3|1e3|1e|1e999|-1E-3|+4|0x10|1_0|nan|a|é| |"|""|"3"|"a,b"
|"a""b"|"a"b|a"b|2147483648|-2147483648|9223372036854775807|0.1234567890123456789|123456789012345.6|,"""


def test_random_rows(monkeypatch):
    generator, decode, answered = np.random.default_rng(0), plain_csv.decode, 0
    monkeypatch.setattr(plain_csv, "decode", lambda *_: None)
    fields = [x.encode() for x in FIELDS.split("|")]
    kinds = [np.array([b"none"], object), np.zeros(0, "f"), *(np.ones(1, x) for x in "dil")]
    for _ in range(6000):
        width, has_quotes = generator.integers(1, 3), bool(generator.integers(4))
        defaults = [kinds[at] for at in generator.integers(len(kinds), size=width)]
        picks = generator.integers(len(fields), size=(generator.integers(1, 3), width))
        rows = [b",".join(fields[at] for at in row) for row in picks]
        if (found := decode(rows, defaults, b",", has_quotes)) is not None:
            wanted = Dialect(has_quotes=has_quotes).decode(rows, defaults, (), parse_number)
            assert repr([x.tolist() for x in found]) == repr([x.tolist() for x in wanted]), rows
            answered += 1
    assert answered > 1000


def test_floats_are_rounded_as_python_rounds_them():
    numbers = np.random.default_rng(0).normal(size=2000) * 1000
    rows = [b"%.*f" % (at % 16, x) for at, x in enumerate(numbers)]
    (found,) = plain_csv.decode(rows, [np.zeros(0)], b",", True)
    assert found.tolist() == list(map(float, rows))
