"""Holding an edited model to the original's answers at other sizes.

An application may resize any input, also one with no -1 in its shape. So each axis is tried.
"""

import contextlib
import functools
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from delegate.backends.bench import Bench
from delegate.backends.spec import PLAIN
from delegate.case import Shape
from delegate.check.test import Test
from delegate.engine.evidence.runs import Runs
from delegate.engine.run.runner import Runner
from delegate.graph.graph import Graph
from delegate.graph.random_data import Maker

_MOST_TRIED = 24


class Resizing:
    def __init__(self, originals: Sequence[Graph], runner: Runner) -> None:
        self._originals, self._runner = originals, runner

    @functools.cached_property
    def _answers(self) -> list[tuple[Graph, list[Shape], str]]:
        """Each signature, the sizes that it takes, and a digest of what it then gives."""
        tried = [(g, shapes) for g in self._originals for shapes in list(_sizes(g))[:_MOST_TRIED]]
        digests = self._digests([(graph, graph, shapes) for graph, shapes in tried])
        return [(*pair, digest) for pair, digest in zip(tried, digests, strict=True) if digest]

    def difference(self, edited: Graph) -> str:
        """Empty if it resizes wherever the original does."""
        entries = {entry.number: entry for entry in edited.entries()}
        found = self._digests([(entries[g.number], g, shapes) for g, shapes, _ in self._answers])
        for (_, shapes, wanted), digest in zip(self._answers, found, strict=True):
            if digest != wanted:
                sizes = ", ".join(str(list(shape)) for shape in shapes)
                return f"it cannot be resized to {sizes}, as the original can"
        return ""

    def _digests(self, runs: Sequence[tuple[Graph, Graph, list[Shape]]]) -> list[str]:
        with contextlib.closing(self._runner.on_variant(PLAIN)) as builtin:
            answers = [builtin.perform(functools.partial(_digest, *run)) for run in runs]
        return [answer if isinstance(answer, str) else "" for answer in answers]


def _sizes(graph: Graph) -> Iterator[list[Shape]]:
    """With one axis twice as long: of every input that is alike there, or of just one."""
    shapes = graph.input_shapes()
    axes = [(n, axis) for n, shape in enumerate(shapes) for axis in range(len(shape))]
    alike = [
        {(m, a) for m, a in axes if a == axis and shapes[m][a] == shapes[n][a]} for n, axis in axes
    ]
    equal = [{(m, a) for m, a in axes if shapes[m][a] == shapes[n][axis]} for n, axis in axes]
    for grown in dict.fromkeys(map(frozenset, [*alike, *equal, *({each} for each in axes)])):
        yield [
            tuple(extent * (1 + ((n, axis) in grown)) for axis, extent in enumerate(shape))
            for n, shape in enumerate(shapes)
        ]


def _digest(graph: Graph, original: Graph, shapes: list[Shape], bench: Bench) -> str:
    """Of its outputs on seeded inputs of these shapes. Empty if TFLite rejects them."""
    pairs = zip(original.inputs, shapes, strict=True)
    sized = original.updated({n: replace(original.tensors[n], shape=shape) for n, shape in pairs})
    maker = Maker(sized, cautious=True)
    fed = {n: graph.tensors[n].holding(maker.value(n)) for n in graph.inputs}
    resized = replace(graph.updated(fed), resized=graph.inputs, answered=False)
    if not (outputs := Runs(Test(resized), bench).on_reference_kernels()):
        return ""
    return " ".join(f"{v.shape}{hashlib.sha256(v.tobytes()).hexdigest()}" for v in outputs[0])
