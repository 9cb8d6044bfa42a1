"""The sweep beside the floor, pytest and the converter; start-up; memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from delegate.sources import case_writer, sweep
from delegate.workers.nursery import tuned_environment
from tests.support import ROOT

TOOL = [sys.executable, "-m", "delegate"]
HELPERS = [sys.executable, "-m", "tests.benchmarks.subjects"]
PYTEST_SAMPLE = 2000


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


def converter_route():
    """A sample takes three seconds, in which a shared machine may be a third off its usual pace."""
    samples = (timed(*HELPERS, "converter", statuses=[0])[1].split()[-1] for _ in range(7))
    return statistics.median(map(float, samples))


def throughput(backend, share, converter):
    with tempfile.TemporaryDirectory() as scratch:
        report, passing = Path(scratch, "report.json"), Path(scratch, "passing.txt")
        command = [*TOOL, "sweep", "--backend", backend, "--json", report, *share]
        one, two = (timed(*command, "-j", workers)[0] for workers in (1, 2))
        results = json.loads(report.read_text())["results"]
        ids = [result["id"] for result in results if result["verdict"] == "pass"]
        passing.write_text("\n".join(ids))
        ours = timed(*HELPERS, "passing", backend, passing, report, statuses=[0])[0] / len(ids)
        _, said = timed(*HELPERS, "floor", backend, passing, statuses=[0], env=tuned_environment())
        floor = float(said.split()[-1])
        item = pytest_item(backend, ids[:: max(1, len(ids) // PYTEST_SAMPLE)], Path(scratch))
    each = one / len(results)
    print(f"{backend}: {len(results):,} cases, of which {len(ids):,} pass")
    show("whole sweep, -j 1", f"{one:.1f} s", f"{1 / each:,.0f} cases a second")
    show("whole sweep, -j 2", f"{two:.1f} s", f"{one / two:.2f} times -j 1 (target: 1.6 or more)")
    show("the floor, for a passing case", f"{floor * 1e3:.3f} ms")
    show(
        "a passing case, everything included",
        f"{ours * 1e3:.3f} ms",
        f"{ours / floor:.2f} times the floor (target on CpuRef: 3 or less)",
    )
    show(
        "a pytest item for each case",
        f"{item * 1e3:.3f} ms",
        f"{item / ours:.1f} times a passing case",
    )
    show(
        "the converter route",
        f"{converter * 1e3:.1f} ms",
        f"{converter / each:.0f} times a case of the sweep (target: 50 or more)",
    )


def pytest_item(backend, ids, scratch):
    cases = [sweep.job_for(case_id).recipe() for case_id in ids if "128" not in case_id]
    suites = [json.loads(case_writer.render(case))[0] for case in cases]
    (scratch / "sample.json").write_text(json.dumps(suites))
    command = [sys.executable, "-m", "pytest", "-q", "-c", os.devnull, "-p", "no:cacheprovider"]
    command += [f"--delegate-cases={scratch}/sample.json", f"--delegate-backend={backend}"]
    return timed(*command, statuses=[0])[0] / len(cases)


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
        ratio = f"{seconds / medians[0]:.2f} times the import (target: 3 or less)"
        show(label, f"{seconds * 1e3:.0f} ms", ratio * (seconds != medians[0]))


def memory():
    print("peak memory of any process, with JSON, JUnit and HTML reports")
    for backend in ["builtin", *(["CpuRef"] if os.environ.get("ARMNN_DELEGATE") else [])]:
        small, large = (peak_megabytes(backend, cases) for cases in (10_000, 100_000))
        show(f"{backend}, 10,000 results", f"{small:.0f} MB")
        show(
            f"{backend}, 100,000 results",
            f"{large:.0f} MB",
            f"{large / small:.2f} times (target: 1.25 or less, and under 250 MB)",
        )


def peak_megabytes(backend, cases):
    with tempfile.TemporaryDirectory() as scratch:
        reports = [f"--{kind}={scratch}/report.{kind}" for kind in ("json", "junit", "html")]
        command = [*TOOL, "sweep", "--backend", backend, "--cases", str(cases), *reports]
        return float(timed(*HELPERS, "peak", *command, statuses=[0])[1].split()[-1])
