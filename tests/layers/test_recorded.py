import pytest

from tests.layers import contrib_cases, keras_cases, scoped_cases
from tests.recorded import assert_matches_record, cases_of

CASES = [case for module in (keras_cases, scoped_cases, contrib_cases) for case in cases_of(module)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_matches_tensorflow(case):
    assert_matches_record(case, atol=1e-4)
