import pytest

from agents.faults import Cancelled
from agents.retrying import next_pause, retry


@pytest.mark.parametrize(
    ("failures", "asked", "pause"), [(1, 0, 2), (2, 0, 10), (1, 7, 7), (1, 999, 60), (4, 5, None)]
)
def test_a_job_waits_as_long_as_it_is_asked_to_within_its_schedule(failures, asked, pause):
    assert next_pause((2, 10, 60), failures, asked) == pause


def failing(*errors):
    left = list(errors)

    def call():
        if left:
            raise left.pop(0)
        return "done"

    return call


def test_a_call_is_repeated_until_it_works_or_its_policy_gives_up():
    def twice(error, failures):
        return 0 if failures <= 2 else None

    assert retry(failing(OSError(), OSError()), OSError, twice) == "done"
    with pytest.raises(OSError, match="third"):
        retry(failing(OSError(), OSError(), OSError("third")), OSError, twice)
    with pytest.raises(KeyError):
        retry(failing(KeyError()), OSError, twice)


def test_cancelling_ends_a_pause():
    with pytest.raises(Cancelled):
        retry(failing(OSError()), OSError, lambda *_: 3600, cancelled=lambda: True)
