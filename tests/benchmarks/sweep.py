"""The sweep beside the floor; start-up; memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from delegate.sources.cases import case_writer
from delegate.sources.generated import sweep
from delegate.workers.fork_server import tuned_environment
from tests.support import ROOT

TOOL = [sys.executable, "-m", "delegate"]
HELPERS = [sys.executable, "-m", "tests.benchmarks.subjects"]


def timed(*command, statuses=(0, 1), env=None):
    """Seconds on the wall, and what the command printed."""
    started = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), cwd=ROOT, env=env, capture_output=True, text=True
    )
    seconds = time.perf_counter() - started
    if done.returncode not in statuses:
        sys.exit(
            f"{command} ended with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
        )
    return seconds, done.stdout


def show(label, value, ratio=""):
    print(f"  {label:<46}{value:>12}   {ratio}", flush=True)


def throughput(backend, share):
    with tempfile.TemporaryDirectory() as scratch:
        report, passing = Path(scratch, "report.json"), Path(scratch, "passing.txt")
        command = [*TOOL, "sweep", "--backend", backend, "--json", report, *share]
        seconds, _ = timed(*command)
        results = json.loads(report.read_text())["results"]
        ids = [result["id"] for result in results if result["verdict"] == "pass"]
        passing.write_text("\n".join(ids))
        ours = timed(*HELPERS, "passing", backend, passing, report, statuses=[0])[0] / len(ids)
        _, said = timed(*HELPERS, "floor", backend, passing, statuses=[0], env=tuned_environment())
        floor = float(said.split()[-1])
    print(f"{backend}: {len(results):,} cases, of which {len(ids):,} pass")
    show("all of them", f"{seconds:.1f} s", f"{len(results) / seconds:,.0f} cases a second")
    show("the floor, for a passing case", f"{floor * 1e3:.3f} ms")
    show(
        "a passing case, everything included",
        f"{ours * 1e3:.3f} ms",
        f"{ours / floor:.2f} times the floor",
    )


def quick():
    """The backend's time is the floor's, for the cases that pass."""
    backend = "CpuRef"
    with tempfile.TemporaryDirectory() as scratch:
        report, ran = Path(scratch, "report.json"), Path(scratch, "ran.txt")
        command = [*TOOL, "sweep", "--quick", "--backend", backend, "--json", report]
        seconds, said = timed(*HELPERS, "peak", *command, statuses=[0])
        results = json.loads(report.read_text())["results"]
        ids = [result["id"] for result in results if result["verdict"] == "pass"]
        ran.write_text("\n".join(ids))
        _, floor = timed(*HELPERS, "floor", backend, ran, statuses=[0], env=tuned_environment())
    share = float(floor.split()[-1]) * len(ids) / seconds
    print(f"--quick on {backend}: {len(results):,} cases")
    show("time", f"{seconds:.1f} s", f"{share:.0%} in the backend")
    show("peak memory of any process", f"{float(said.split()[-1]):.0f} MB")


def journal():
    """Small cases that pass, where a journal weighs most."""
    command = [*TOOL, "sweep", "--backend", "builtin", "--operator", "SUB,TILE", "--cases", 10_000]
    ratios = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as scratch:
            ratios.append(timed(*command, "--journal", f"{scratch}/j")[0] / timed(*command)[0])
    print("a sweep of SUB and TILE on builtin, median of 5")
    show("with --journal, against without", f"{statistics.median(ratios):.2f}")


def start_up():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "one.json")
        path.write_text(case_writer.render(sweep.job_for("sweep/ADD").recipe()))
        commands = {
            "importing the runtime alone": [
                sys.executable,
                "-c",
                "import ai_edge_litert.interpreter",
            ],
            "one built-in case": [*TOOL, "--backend", "builtin", "--id", "armnn/ADD_FP32"],
            "one case of the sweep": [*TOOL, "sweep", "--backend", "builtin", "--id", "sweep/ADD"],
            "one case from a file": [*TOOL, path, "--backend", "builtin"],
        }
        # An installed package has its bytecode, so the checkout gets it too, outside the tree.
        python = ["env", "-u", "PYTHONDONTWRITEBYTECODE", f"PYTHONPYCACHEPREFIX={scratch}"]
        rounds = [
            [timed(*python, *command, statuses=[0])[0] for command in commands.values()]
            for _ in range(11)
        ]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print("start-up, median of 11")
    for label, seconds in zip(commands, medians, strict=True):
        ratio = f"{seconds / medians[0]:.2f} times the import"
        show(label, f"{seconds * 1e3:.0f} ms", ratio * (seconds != medians[0]))


def memory():
    print("peak memory of any process, with JSON, JUnit and HTML reports")
    for backend in ["builtin", *(["CpuRef"] if os.environ.get("ARMNN_DELEGATE") else [])]:
        small, large = (peak_megabytes(backend, cases) for cases in (10_000, 100_000))
        show(f"{backend}, 10,000 results", f"{small:.0f} MB")
        show(
            f"{backend}, 100,000 results",
            f"{large:.0f} MB",
            f"{large / small:.2f} times",
        )


def peak_megabytes(backend, cases):
    with tempfile.TemporaryDirectory() as scratch:
        reports = [f"--{kind}={scratch}/report.{kind}" for kind in ("json", "junit", "html")]
        command = [*TOOL, "sweep", "--backend", backend, "--cases", str(cases), *reports]
        return float(timed(*HELPERS, "peak", *command, statuses=[0])[1].split()[-1])
