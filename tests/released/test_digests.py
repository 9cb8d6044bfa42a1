from pathlib import Path

import pytest

from delegate.operators import registry
from tests.released.digests import digest

DIGESTS = dict(map(str.split, Path(__file__).with_name("digests.txt").read_text().splitlines()))


@pytest.mark.parametrize("name", sorted({*DIGESTS, *registry()}))
def test_ids_and_data_are_those_that_users_baselines_were_made_with(name):
    found = digest(registry()[name])
    assert name in DIGESTS, f"add this line to tests/released/digests.txt: {name} {found}"
    assert found == DIGESTS[name], f"only if {name} is not yet released, change it to {found}"
