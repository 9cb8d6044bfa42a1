import shutil
from pathlib import Path

import pytest


@pytest.fixture
def saved(tmp_path):
    """The saved files, copied to where `cli` runs."""
    return shutil.copytree(Path(__file__).with_name("saved"), tmp_path, dirs_exist_ok=True)
