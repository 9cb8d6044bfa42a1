"""Planting a fault in one node of a model, and the models that are hard to judge.

`python -m tests.sources.model.planting LIBRARY MODEL...` tries every fault in every node.
"""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from delegate.backends import choice as backends
from delegate.backends.precision import USUAL
from delegate.engine.run.runner import Runner
from delegate.engine.run.start import fork_server
from delegate.sources.model import model_file
from delegate.sources.model.bundles import ModelFile
from delegate.sources.model.feeding import Feeding
from tests.sources.model.nets import CODES, CONVOLUTION, Net, scales

FAULTS = ("zeros", "swap_channels", "drop_zero_point")
WITH_NEIGHBOURS, ONLY_WHEN_FUSED, ONLY_AS_AN_OUTPUT = 1, 2, 3


def deep_quantised(layers=24):
    """Float in and out. One step in its first layer changes its outputs beyond recognition."""
    net = Net()
    like = {"element": "int8", "scales": scales(1 / 64, -20)}
    x = net.node("QUANTIZE", [net.input([1, 6, 6, 8])], like=like)
    for _ in range(layers):
        weights = net.random.integers(-127, 128, (8, 3, 3, 8))
        operands = [
            x,
            net.constant(weights, "int8", scales=scales(1 / 256)),
            net.constant(np.zeros(8), "int32", scales=scales(1 / 64 / 256)),
        ]
        x = net.node("CONV_2D", operands, None, "Conv2DOptions", CONVOLUTION, version=3)
    net.node("DEQUANTIZE", [x], like={"element": "float32", "scales": None}, version=2)
    return net


def only_in(job):
    """The options that confine a fault to this node, and to any others just like it."""
    graph = job.test().graph
    [node] = graph.nodes
    options = {"operator": CODES[node.operator]}
    options["elements"] = int(np.prod(graph.tensors[node.outputs[0]].shape))
    if len(node.inputs) > 1 and node.inputs[1] >= 0 and graph.tensors[node.inputs[1]].constant:
        options["weights"] = int(graph.tensors[node.inputs[1]].raw()[:64].sum())
    return options


class Bench:
    """Runs jobs on many faulty delegates, with one start-up for all."""

    def __init__(self, library):
        self._library = str(library)
        self._server = fork_server(None, model_file.__name__)
        self._resources = contextlib.ExitStack()

    def close(self):
        self._server.close()
        self._resources.close()

    def _runner(self, name, options, precision=USUAL):
        choice = backends.choose([name], self._library, {k: str(v) for k, v in options.items()})
        chosen = tuple(replace(backend, precision=precision) for backend in choice.backends)
        runner = Runner(self._server, replace(choice, backends=chosen), workers=1, timeout=60)
        runner.load([name])
        return runner

    def jobs(self, path, *inputs, invokes=1):
        """One for each node, and the whole model's last."""
        model = model_file.Model(
            ModelFile(path, path), Feeding(inputs, invokes=invokes), self._resources
        )
        jobs = model.jobs(self._runner("builtin", {}), self._resources)
        return [job for job in jobs if not job.scenario]

    def results(self, jobs, fault="none", precision=USUAL, **options):
        loaded = self._runner("external", {"fault": fault, **options}, precision)
        with contextlib.closing(loaded.on("external")) as runner:
            return runner.judge([replace(job, review=None) for job in jobs])


def _try_all(bench, path):
    *nodes, whole = bench.jobs(path)
    for job, clean in zip(nodes, bench.results(nodes), strict=True):
        for fault in FAULTS if clean.verdict == "pass" else ():
            [alone] = bench.results([job], fault, **only_in(job))
            [inside] = bench.results([whole], fault, place=WITH_NEIGHBOURS, **only_in(job))
            is_named = f"node {job.node} is right alone" in inside.detail
            print(job.id, fault, alone.verdict, inside.verdict, "named" if is_named else "unnamed")


if __name__ == "__main__":
    with contextlib.closing(Bench(sys.argv[1])) as bench:
        for name in sys.argv[2:]:
            _try_all(bench, Path(name))
