import pytest

from tests import recorded
from tests.recurrent import cases


@pytest.mark.parametrize("case", recorded.cases_of(cases), ids=lambda case: case.__name__)
def test_matches_tensorflow(case):
    recorded.assert_matches_record(case, rtol=1e-3, atol=2e-5)
