"""How the time and memory of `model` grow with ten times the nodes, weights or samples."""

import resource
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.sweep import HELPERS, TOOL, show, timed
from tests.sources.model.nets import Net

# For each: the nodes, the width of a node and the samples, and then with ten times as much.
SIZES = {
    "nodes": ((300, 32, 2), (3000, 32, 2)),
    "weights": ((16, 1000, 2), (16, 3162, 2)),
    "samples": ((10, 64, 300), (10, 64, 3000)),
}


def _processor_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cost(nodes, width, samples):
    """Seconds of processor time, and the peak of any process in MB."""
    net = Net()
    x = net.input([1, width])
    for number in range(nodes):
        x = net.node("TANH", [x]) if number % 2 else net.dense(x, width)
    with tempfile.TemporaryDirectory() as folder:
        (inputs := Path(folder, "inputs")).mkdir()
        for number in range(samples):
            np.save(inputs / str(number), net.random.uniform(-1, 1, (1, width)).astype("float32"))
        command = ["model", net.save(Path(folder, "m.tflite")), "--input", inputs]
        before = _processor_time()
        _, said = timed(*HELPERS, "peak", *TOOL, *command, "--backend", "XNNPACK", statuses=[0])
    return np.array([_processor_time() - before, float(said.split()[-1])])


def measure():
    least = np.median([_cost(1, 1, 2) for _ in range(5)], axis=0)
    print(f"model on XNNPACK, beyond the {least[0]:.2f} s and {least[1]:.0f} MB of one tiny node")
    for name, sizes in SIZES.items():
        small, large = (_cost(*size) - least for size in sizes)
        ratio = f"{large[0] / small[0]:.1f} times (in line: 10)"
        show(f"ten times the {name}: seconds", f"{small[0]:.2f}, {large[0]:.2f}", ratio)
        show(f"ten times the {name}: MB", f"{small[1]:.0f}, {large[1]:.0f}")
