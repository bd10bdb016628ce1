"""The onnx package's own node tests, with their inputs fed.

`python -m tests.onnx_models.node_tests [PATTERN]` runs all of them, or those that match.
"""

import collections
import re
import sys
import warnings

import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

from graphc.onnx import backend

REQUIRED_SHARE = 0.85
# These expect NumPy's own random numbers or rounding errors. They are held to what the standard
# does promise, an absolute tolerance or just the type and shape, and do not count as passing.
INEXACT = {"test_bernoulli": 1, "test_dft_inverse": 1e-6, "test_attention_4d_causal_fp16": 5e-4}


def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return sorted(load_model_tests(kind="node"), key=lambda case: case.name)


def _arrays(values):
    return [numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values]


def slack(case):
    return next((atol for name, atol in INEXACT.items() if case.name.startswith(name)), 0)


def refusal(case):
    """Why graphc refuses a case, or None if it passes. A wrong value raises."""
    try:
        prepared = backend.prepare(case.model)
        for inputs, expected in case.data_sets:
            found = prepared.run(_arrays(inputs))
            Runner.assert_similar_outputs(
                _arrays(expected), found, case.rtol, slack(case) or case.atol
            )
    except NotImplementedError as error:
        return str(error)
    return None


def main(pattern=""):
    chosen = [case for case in cases() if re.search(pattern, case.name)]
    refusals, inexact, wrong = collections.Counter(), 0, 0
    for case in chosen:
        try:
            if reason := refusal(case):
                refusals[re.sub(r" '.*?':", ":", reason)] += 1
            inexact += bool(slack(case)) and not reason
        except Exception as error:
            wrong += 1
            text = " ".join(str(error).split())[:240]
            print(f"{case.name}: {type(error).__name__}: {text}", flush=True)
    for reason, count in refusals.most_common():
        print(f"{count:4} refused: {reason}")
    passed = len(chosen) - refusals.total() - inexact - wrong
    print(f"{passed} of {len(chosen)} pass, {refusals.total()} are refused, ", end="")
    print(f"{inexact} are inexact and {wrong} are wrong")
    return wrong > 0 or (not pattern and passed < REQUIRED_SHARE * len(chosen))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
