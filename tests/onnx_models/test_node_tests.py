"""A sample of the standard's node tests. `make test-all` runs them all."""

import random

from tests.onnx_models import node_tests


def test_a_sample_passes_or_is_refused_by_name():
    refusals = []
    for case in (sample := random.Random(0).sample(node_tests.cases(), 200)):
        try:
            refusals += filter(None, [node_tests.refusal(case)])
        except Exception as error:
            error.add_note(f"in {case.name}")
            raise
    assert all("support" in reason or "must be a constant" in reason for reason in refusals)
    assert len(refusals) <= (1 - node_tests.REQUIRED_SHARE) * len(sample)
