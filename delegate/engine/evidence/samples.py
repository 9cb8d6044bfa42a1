"""Taking any number of samples through a whole model, with only a batch of them in memory."""

import itertools
import math
from collections.abc import Iterator, Sequence

from delegate import limits
from delegate.backends.bench import Bench
from delegate.case import Array
from delegate.check import figures
from delegate.check.decide.evidence import Survey
from delegate.check.test import Dataset, Expected, Test
from delegate.engine.evidence.runs import Runs
from delegate.graph.graph import Graph

_BATCH_BYTES = 8 * limits.MIB
# The model is loaded for each batch, which takes far longer than an invoke on some devices.
_SMALLEST_BATCH = 8


def batches(graph: Graph) -> Iterator[list[int]]:
    """Of its invokes. All in a batch have one size."""
    specs = [graph.tensors[number] for number in (*graph.inputs, *graph.outputs)]
    size = sum(math.prod(spec.shape) * spec.dtype.itemsize for spec in specs if spec.dtype)
    length = max(_SMALLEST_BATCH, _BATCH_BYTES // (size or 1))
    for _, invokes in itertools.groupby(range(graph.invokes), graph.input_shapes):
        while batch := list(itertools.islice(invokes, length)):
            yield batch


def survey(dataset: Dataset, bench: Bench) -> Survey:
    distances: list[float] = []
    worst: Sequence[Array] = ()
    most = -1.0
    for batch in batches(dataset.graph):
        graph = dataset.graph.at(batch)
        specs = [graph.tensors[number] for number in graph.outputs]
        expected = [Expected([spec.value(n) for spec in specs]) for n in range(len(batch))]
        actual = Runs(Test(graph, expected, as_shipped=True), bench).actual
        for wanted, got in zip(expected, actual.outputs, strict=False):
            distances.append(figures.distance(wanted.outputs, got))
            if distances[-1] > most:
                most, worst = distances[-1], got
        if actual.failed_at is not None:
            return Survey(distances[: batch[-1]], failure=actual)
    return Survey(distances, worst)
