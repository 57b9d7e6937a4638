"""Valid and invalid requests to every route. benchmarks/service_drills.py sends many more."""

import pytest
from service_process import fuzz

pytest.importorskip("schemathesis")


def test_no_request_gets_a_500_or_a_reply_outside_the_schema(tmp_path):
    assert "29/29" in fuzz(tmp_path, examples=3, phases="fuzzing")
