import pytest

from delegate.reports.progress import time_left


@pytest.mark.parametrize(
    ("elapsed", "done", "to_do", "text"),
    [
        (1, 100, 900, ""),
        (10, 0, 900, ""),
        (10, 100, 0, ""),
        (10, 100, 900, "90 s"),
        (10, 100, 6000, "10 min"),
        (60, 10, 1250, "2 h 5 min"),
    ],
)
def test_the_time_left_follows_the_pace_so_far(elapsed, done, to_do, text):
    assert time_left(elapsed, done, to_do) == text
