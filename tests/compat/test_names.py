"""The names that real programs use exist, and take their arguments as TensorFlow 1.15's do."""

import functools
import inspect
import re

import pytest

import graphc
from graphc.cli.check_command import complaint_about
from graphc.tf.importing.paths import PATHS
from tests.compat.signatures import RECORD
from tests.oracle import SHARED

USAGE = SHARED / "tf1-api-usage.tsv"
# Areas that docs/tensorflow.md lists as missing or refused.
LEFT_OUT = re.compile(r"(?i)tpu|boosted|forest")
# Constructors that programs do not call, and parameters that only guard against positional use.
OTHERWISE = re.compile(
    r"tf\.(DType|Operation|VariableScope|no_regularizer|sparse.split|.*ReparameterizationType)$"
    r"|tf\.nest\.|tf\.nn\.max_pool2d|tf\.ReaderBase|tf\.data\.Iterator$"
)


@pytest.mark.skipif(not USAGE.exists(), reason="needs the counts of names in public repositories")
def test_names_in_real_programs():
    rows = [line.split("\t") for line in USAGE.read_text().splitlines()[1:]]
    wanted = [(name, int(count)) for name, count, *_ in rows if not LEFT_OUT.search(name)]
    assert [name for name, count in wanted if count > 1 and complaint_about(name)] == []
    rare = [name for name, count in wanted if count == 1]
    missing = list(filter(complaint_about, rare))
    assert len(missing) <= len(rare) / 10, missing


def test_private_paths_lead_somewhere():
    sources = {entry.rpartition("=")[2] for entries in PATHS.values() for entry in entries.split()}
    assert sorted(x for x in sources if x.startswith("tf.") and complaint_about(x)) == []


def test_parameters_have_the_same_names_and_order():
    """graphc may add older spellings at the end, or pass the rest on."""
    wrong, compared = {}, 0
    for name, *wanted in map(str.split, RECORD.read_text().splitlines()):
        if OTHERWISE.match(name) or complaint_about(name):
            continue
        found = functools.reduce(getattr, name.split(".")[1:], graphc)
        parameters = inspect.signature(found).parameters.values()
        named = [x.name for x in parameters if x.kind is x.POSITIONAL_OR_KEYWORD]
        if any(x.kind is x.VAR_POSITIONAL for x in parameters):
            wanted = wanted[: len(named)]
        compared += 1
        if named[: len(wanted)] != wanted:
            wrong[name] = named, wanted
    assert wrong == {} and compared > 1000
