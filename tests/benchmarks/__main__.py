"""Every speed and memory figure of docs/contributing/performance.md, as ratios measured in one run.

Usage: python -m tests.benchmarks [--operator OPS] [--cases N] [PART...]
"""

import argparse
import os
import subprocess
import sys

from tests.benchmarks import board, large, model, profile, scaling, sweep, tosa
from tests.support import ROOT

OTHERS = {
    "quick": sweep.quick,
    "journal": sweep.journal,
    "start-up": sweep.start_up,
    "memory": sweep.memory,
    "model": model.measure,
    "scaling": scaling.measure,
    "profile": profile.measure,
    "weights": large.weights,
}
# They need more than this checkout, so they run only when they are named.
ON_REQUEST = {
    "pictures": large.pictures,
    "tokens": large.tokens,
    "scenarios": large.scenarios,
    "board": board.measure,
    "TOSA": tosa.measure,
}
USUAL = ["builtin", "CpuRef", *OTHERS]
PARTS = [*USUAL, *ON_REQUEST]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
parser.add_argument("--operator", help="default: all")
parser.add_argument("--cases", type=int, help="default: the whole sweep")
arguments = parser.parse_args()
parts = arguments.parts or USUAL
if unknown := set(parts) - set(PARTS):
    parser.error(f"unknown part {unknown.pop()}")

share = [f"--{name}={value}" for name in ("operator", "cases") if (value := vars(arguments)[name])]
for part in parts:
    if part in ("CpuRef", "quick") and not os.environ.get("ARMNN_DELEGATE"):
        # The real delegate is in the cross-test's image.
        again = [part, *share]
        command = [ROOT / "docker/cross-test", "--exec", "--", "python", "-m", "tests.benchmarks"]
        if subprocess.run([*command, *again], cwd=ROOT).returncode:
            sys.exit(f"{part} was not measured: it needs ARMNN_DELEGATE, Docker or Podman")
    elif part in ("builtin", "CpuRef"):
        sweep.throughput(part, share)
    else:
        (OTHERS | ON_REQUEST)[part]()
