import pytest

from tests.keras import image_cases, model_cases
from tests.recorded import assert_matches_record, cases_of


@pytest.mark.parametrize(
    "case", cases_of(model_cases) + cases_of(image_cases), ids=lambda case: case.__name__
)
def test_matches_tensorflow(case):
    assert_matches_record(case)
