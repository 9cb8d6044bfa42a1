"""The tool's own share of a sweep on TOSA. It needs the extra `tosa`."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from delegate.backends.compilers import tosa_interpreter
from delegate.graph import writer
from delegate.sources.generated import sweep
from delegate.workers.trace import printed_by
from tests.benchmarks.sweep import TOOL, show, timed


def measure():
    """Against converting and simulating the same cases, prebuilt, in one process."""
    with tempfile.TemporaryDirectory() as folder:
        report, path = Path(folder, "report.json"), Path(folder, "model.tflite")
        command = [*TOOL, "sweep", "--backend", "TOSA", "--operator", "ADD,MUL,CONCATENATION"]
        timed(*command, "--cases", 400, "--json", report)
        ids = [r["id"] for r in json.loads(report.read_text())["results"] if r["verdict"] == "pass"]
        ours, _ = timed(*command, "--id", ",".join(ids), statuses=[0])
        graphs = [sweep.job_for(each).test().graph for each in ids]
        models, began = list(map(writer.write, graphs)), time.perf_counter()

        def plainly():
            for graph, model in zip(graphs, models, strict=True):
                path.write_bytes(model)
                tosa = tosa_interpreter.convert(path, subprocess.check_call)
                for invoke in range(graph.invokes):
                    types = [graph.tensors[number].dtype for number in graph.outputs]
                    tosa_interpreter.simulate(tosa, graph.feeds(invoke), types)

        printed_by(plainly)
        theirs = time.perf_counter() - began
    show(f"{len(ids)} passing cases on TOSA", f"{ours:.1f} s", f"{1 - theirs / ours:.0%} is ours")
