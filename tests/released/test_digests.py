from pathlib import Path

import pytest

from delegate.operators import registry
from tests.released.digests import digest

DIGESTS = dict(map(str.split, Path(__file__).with_name("digests.txt").read_text().splitlines()))


@pytest.mark.parametrize("name", DIGESTS)
def test_ids_and_data_are_those_that_users_baselines_were_made_with(name):
    assert digest(registry()[name]) == DIGESTS[name]
