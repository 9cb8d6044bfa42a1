"""Whether `profile` measures what others do, and calls two runs of one backend the same."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from delegate.backends import runtimes
from tests.benchmarks.model import MOBILENET

RESNET = "models/pretrainedResnet.tflite"
RESOLVERS = {"builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "XNNPACK": "BUILTIN"}
ROUNDS, TRIES = 5, 20


def _tool(*arguments):
    command = [sys.executable, "-m", "delegate", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode


def _profile(model, report):
    assert not _tool("profile", model, "--backend", "XNNPACK", "--seconds", 1, "--json", report)
    results = json.loads(report.read_text())["results"]
    return {result["backend"]: result["timing"] for result in results if "timing" in result}


def _bare_loop(model, backend):
    runtime, _ = runtimes.load(runtimes.choose(None))
    resolver = runtime.OpResolverType[RESOLVERS[backend]]
    interpreter = runtime.Interpreter(str(model), experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    [fed] = interpreter.get_input_details()
    data, times = np.random.default_rng(0).uniform(0, 255, fed["shape"]).astype(fed["dtype"]), []
    for _ in range(500):
        interpreter.set_tensor(fed["index"], data)
        began = time.perf_counter()
        interpreter.invoke()
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1e3


def _litert_benchmark(model, report):
    """It always runs XNNPACK, and rounds to a hundredth of a millisecond."""
    command = [Path(sys.executable).with_name("litert-benchmark"), "--model", model]
    command += ["--num_runs", "1000", "--result_json", report]
    subprocess.run(command, check=True, capture_output=True)
    return json.loads(report.read_text())["latency"]["median_ms"]


def _ratios(model, report):
    ratios = {}
    for backend, timing in _profile(model, report).items():
        steady, steps = timing["median_ms"], sum(step["median_ms"] for step in timing["steps"])
        ratios[f"{backend} to a bare loop"] = steady / _bare_loop(model, backend)
        ratios[f"{backend}'s steps to its whole"] = steps / steady
        if backend == "XNNPACK":
            ratios["XNNPACK to litert-benchmark"] = steady / _litert_benchmark(model, report)
    return ratios


def measure():
    if not (shared := os.environ.get("DELEGATE_CHECK_SHARED")):
        print("profile: not measured: set DELEGATE_CHECK_SHARED to the folder that holds models/")
        return
    with tempfile.TemporaryDirectory() as folder:
        one, other = Path(folder, "one.json"), Path(folder, "other.json")
        for model in (RESNET, MOBILENET):
            rounds = [_ratios(Path(shared, model), one) for _ in range(ROUNDS)]
            for name in rounds[0]:
                ratio = statistics.median(each[name] for each in rounds)
                print(f"profile: {Path(model).stem}: {name}: {ratio:.2f}")
        same = 0
        _profile(Path(shared, RESNET), other)
        for _ in range(TRIES):
            one, other = other, one
            _profile(Path(shared, RESNET), other)
            orders = (one, other), (other, one)
            same += not any(_tool("report", *order, "--max-slowdown", 0) for order in orders)
        print(f"profile: two runs in a row are called the same in {same} of {TRIES}")
