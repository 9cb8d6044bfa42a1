"""The figures of docs/reference/repair.md.

Usage: python -m tests.benchmarks.repair share REPORT.json...   reports of `sweep --quick`
       python -m tests.benchmarks.repair cost LIBRARY           the built tests/faulty_delegate
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from delegate.backends import choice as backends
from delegate.engine.run.runner import Runner
from delegate.engine.run.start import fork_server
from delegate.errors import InternalError
from delegate.graph import reader, writer
from delegate.graph.graph import Node, TensorSpec
from delegate.graph.schema import enum
from delegate.repair.procedure import repair
from delegate.results.record import Record
from delegate.sources.generated import sweep
from delegate.sources.model import model_file
from delegate.sources.model.bundles import ModelFile
from delegate.sources.model.feeding import Feeding
from tests.benchmarks.model import MOBILENET, _seconds

ROUNDS = 5


def between_sound_nodes(graph):
    """A node that only moves data goes before the first input, and one after the first output."""
    tensors, nodes = dict(graph.tensors), list(graph.nodes)

    def twin(number):
        tensors[len(tensors)] = tensors[number]
        return len(tensors) - 1

    def copying(source, target):
        shape = tensors[target].shape
        operands = [source]
        if shape:
            operands.append(len(tensors))
            tensors[len(tensors)] = TensorSpec(
                "int32", (len(shape),), None, (np.int32(shape),), True
            )
        return Node(
            0, "RESHAPE", tuple(operands), (target,), "ReshapeOptions", {"new_shape": shape}
        )

    inputs, outputs = list(graph.inputs), list(graph.outputs)
    if inputs:
        inputs[0] = twin(inputs[0])
        nodes.insert(0, copying(inputs[0], graph.inputs[0]))
    outputs[0] = twin(outputs[0])
    nodes.append(copying(graph.outputs[0], outputs[0]))
    return replace(graph, tensors=tensors, nodes=nodes, inputs=inputs, outputs=outputs)


def outcome(case_id, runner, folder):
    graph = between_sound_nodes(sweep.job_for(case_id).test().graph)
    path, inputs = folder / "model.tflite", folder / "inputs.npz"
    path.write_bytes(writer.write(graph))
    np.savez(inputs, *graph.feeds())
    with (
        contextlib.closing(Record(runner.environment)) as record,
        contextlib.ExitStack() as samples,
    ):
        model = model_file.Model(
            ModelFile(path, path), Feeding([inputs] if graph.inputs else []), samples
        )
        try:
            repair([model], folder / "repaired.tflite", runner, record)
        except InternalError as error:  # As when a delegate writes over the worker's memory.
            return "not repaired", str(error).splitlines()[0]
    account = record.repair
    if account.output:
        kinds = "+".join(sorted({edit.kind for edit in account.edits}))
        return ("repaired", kinds) if kinds else ("sound", "")
    if not account.uncured and account.before[0].verdict == "unsupported":
        return "not checked", account.problem
    return "not repaired", account.uncured[0].detail if account.uncured else account.problem


def share(*reports):
    findings = [f["smallest"] for r in reports for f in json.loads(Path(r).read_text())["findings"]]
    [backend], tally = {finding["backend"] for finding in findings}, Counter()
    choice = backends.choose([backend], None, {})
    with (
        Runner(fork_server(None, model_file.__name__), choice, workers=1, timeout=300) as runner,
        tempfile.TemporaryDirectory() as folder,
    ):
        runner.load([backend])
        for finding in findings:
            kind, how = outcome(finding["id"], runner, Path(folder))
            print(f"{finding['id']} ({finding['verdict']}): {kind} {how}", flush=True)
            tally[kind] += 1
    failing = tally["repaired"] + tally["not repaired"]
    print(f"{backend}: {dict(tally)}: {tally['repaired'] / failing:.0%} of those that still fail")


def cost(library):
    """With a delegate that is wrong on MobileNet's most common CONV_2D."""
    model = Path(os.environ["DELEGATE_CHECK_SHARED"], MOBILENET)
    graph = reader.read(model)
    outputs = (graph.tensors[n.outputs[0]] for n in graph.nodes if n.operator == "CONV_2D")
    [(size, count)] = Counter(int(np.prod(spec.shape)) for spec in outputs).most_common(1)
    fault = f"fault:wrong_value;operator:{enum('BuiltinOperator')['CONV_2D']};elements:{size}"
    flags = ["--backend", "external", "--delegate", library, "--delegate-options", fault]

    def seconds(*words, status):
        def run():
            command = [sys.executable, "-m", "delegate", *words, model, *flags]
            assert subprocess.run(command, capture_output=True).returncode == status

        return _seconds(run)

    with tempfile.TemporaryDirectory() as folder:
        repairing = ("repair", "-o", Path(folder, "repaired.tflite"))
        rounds = [
            (seconds("model", status=1), seconds(*repairing, status=0)) for _ in range(ROUNDS)
        ]
    check, mend = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"repair of {count} nodes takes {mend / check:.1f} times as long as model (target: at most "
        f"5); processor time, medians of {ROUNDS}: {mend:.2f} s and {check:.2f} s"
    )


if __name__ == "__main__":
    {"share": share, "cost": cost}[sys.argv[1]](*sys.argv[2:])
