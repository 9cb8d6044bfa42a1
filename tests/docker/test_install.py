"""The installer refuses what it cannot do. The scripts in .ci/ prove the installation."""

import json
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

INSTALLER = Path(__file__).parents[2] / "tools" / "install"
THIS_MACHINE = {
    "arch": "armv7l" if sys.maxsize < 2**32 else platform.machine(),
    "python": "{}.{}".format(*sys.version_info),
    "glibc": "2.17",
    "numpy": None,
    "wheels": [],
    "runtime": ["runtime.whl"],
}


def install(tmp_path, folder, manifest, flags=("--own-runtime",)):
    bundle = tmp_path / "bundle"
    bundle.mkdir()
    shutil.copy(INSTALLER, bundle / "install")
    (bundle / "bundle.json").write_text(manifest)
    command = [sys.executable, bundle / "install", folder, *flags]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (json.dumps(THIS_MACHINE | {"arch": "riscv64"}), "this bundle is for"),
        (json.dumps(THIS_MACHINE | {"python": "3.99"}), "this bundle is for Python 3.99"),
        (json.dumps(THIS_MACHINE | {"glibc": "2.100"}), "needs glibc 2.100"),
        (json.dumps(THIS_MACHINE | {"numpy": "1.99"}), "python3-numpy"),
        (json.dumps(THIS_MACHINE | {"wheels": ["lost.whl"]}), "wheels/lost.whl is missing"),
        (json.dumps(THIS_MACHINE | {"runtime": []}), "make it without --no-runtime"),
        ('{"arch": "aar', "bundle.json is damaged"),
        ("[]", "bundle.json is damaged"),
    ],
    ids=["arch", "python", "glibc", "numpy", "wheel", "no-runtime", "truncated", "no-object"],
)
def test_refuses_before_writing_anything(tmp_path, manifest, message):
    done = install(tmp_path, tmp_path / "new", manifest)
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / "new").exists()


def test_a_python_with_a_runtime_needs_neither_the_bundles_nor_its_numpy(tmp_path):
    manifest = json.dumps(THIS_MACHINE | {"numpy": "1.99", "wheels": ["lost.whl"]})
    done = install(tmp_path, tmp_path / "new", manifest, flags=())
    assert done.stderr == "install: wheels/lost.whl is missing; copy the whole bundle again\n"


def test_leaves_a_folder_that_is_not_its_own(tmp_path):
    precious = tmp_path / "local" / "bin" / "precious"
    precious.parent.mkdir(parents=True)
    precious.touch()
    done = install(tmp_path, tmp_path / "local", json.dumps(THIS_MACHINE))
    assert done.returncode == 2
    assert "not empty" in done.stderr
    assert precious.exists()
