"""Taking any number of samples through a whole model, with only a batch of them in memory."""

import itertools
import math
from collections.abc import Iterator, Sequence

from delegate import limits
from delegate.backends.bench import Bench
from delegate.case import Array
from delegate.check import figures
from delegate.check.agreement import Tally
from delegate.check.decide.evidence import Survey
from delegate.check.test import Dataset, Expected, Terms, Test
from delegate.engine.evidence import carrying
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


def survey(dataset: Dataset, terms: Terms | None, bench: Bench) -> Survey:
    """With `terms`, it has the agreement too."""
    graph, distances, most = dataset.graph, list[float](), -1.0
    tally = Tally(graph, dataset.outputs, terms) if terms else None
    worst: Sequence[Array] = ()
    for batch in [range(graph.invokes)] if dataset.carry else batches(graph):
        expected = [[graph.tensors[n].value(invoke) for n in dataset.outputs] for invoke in batch]
        if dataset.carry:
            actual = carrying.run(dataset, dataset.carry, bench)
        else:
            test = Test(graph.at(batch), list(map(Expected, expected)), as_shipped=True)
            actual = Runs(test, bench).actual
        for invoke, wanted, got in zip(batch, expected, actual.outputs, strict=False):
            distances.append(figures.distance(wanted, got))
            if distances[-1] > most:
                most, worst = distances[-1], got
            if tally:
                tally.add(dataset.names[invoke], invoke, wanted, got)
        if actual.failed_at is not None:
            return Survey(distances[: batch[-1]], failure=actual)
        if actual.not_run:
            return Survey(())
    fed = graph.at([furthest := distances.index(most)])
    if dataset.carry and terms:
        fed, worst = carrying.step(dataset, dataset.carry, furthest, bench)
    return Survey(distances, worst, fed, tally.agreement() if tally else None)
