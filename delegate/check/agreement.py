"""How much of a whole model's answer is the reference's: in classes, objects, pixels or tokens.

These are figures beside the verdict. docs/reference/models.md has the rules.
"""

import abc
import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from delegate.case import Array
from delegate.check import drawing, figures
from delegate.check.drawing import Found
from delegate.check.test import Terms
from delegate.graph import decoder
from delegate.graph.graph import Graph
from delegate.results.result import Agreement, Disagreement

_MOST_NAMED = 100
# As in PASCAL VOC, and COCO's AP50.
_LEAST_OVERLAP = 0.5
_SMALLEST_MAP = 8


class Tally:
    """It is given one sample after another. `outputs` are the tensors whose values those hold."""

    def __init__(self, graph: Graph, outputs: Sequence[int], terms: Terms) -> None:
        self._graph, self._outputs, self._terms = graph, outputs, terms
        self._counter: _Counter | None = None
        self._named: list[Disagreement] = []
        self._picture, self._least = "", 2.0

    def add(self, name: str, invoke: int, wanted: Sequence[Array], got: Sequence[Array]) -> None:
        graph = self._graph

        def reals(values: Sequence[Array]) -> list[Array]:
            pairs = zip(self._outputs, values, strict=True)
            return [
                figures.real(graph.tensors[n], value).reshape(value.shape) for n, value in pairs
            ]

        if not invoke:
            self._counter = _counter(graph, self._outputs, wanted, self._terms)
        if [value.shape for value in wanted] != [value.shape for value in got]:
            self._counter = None  # Its verdict says so.
        if not self._counter:
            return
        own = self._counter.add(name, reals(wanted), reals(got))
        self._named += [own] * (own.share < 1)
        if self._terms.pictures and own.share < self._least and self._counter.answers:
            fed = [graph.tensors[number].value(invoke) for number in graph.inputs]
            self._least, self._picture = own.share, drawing.side_by_side(fed, self._counter.answers)

    def agreement(self) -> Agreement | None:
        if not self._counter:
            return None
        worst = heapq.nsmallest(_MOST_NAMED, self._named, lambda each: each.share)
        return replace(self._counter.total(), disagreements=tuple(worst), picture=self._picture)


class _Counter(abc.ABC):
    # Of the last sample, where they can be drawn: the reference's, and the backend's.
    answers: Sequence[Array | Sequence[Found]] = ()

    def __init__(self, places: Sequence[int], terms: Terms) -> None:
        self._places, self._terms = places, terms
        self._counts: Counter[str] = Counter()

    @abc.abstractmethod
    def add(self, name: str, wanted: Sequence[Array], got: Sequence[Array]) -> Disagreement: ...

    @abc.abstractmethod
    def total(self) -> Agreement: ...

    def _label(self, index: int) -> str:
        labels = self._terms.labels
        return labels[index] if 0 <= index < len(labels) else str(index)

    def _share(self, part: str, whole: str = "all") -> float:
        return self._counts[part] / self._counts[whole] if self._counts[whole] else 1.0


def _counter(
    graph: Graph, outputs: Sequence[int], values: Sequence[Array], terms: Terms
) -> _Counter | None:
    shapes = [value.shape for value in values]
    if terms.positions and (logits := decoder.logits_of(graph)) in outputs:
        return _Tokens([outputs.index(logits)], terms)
    for place, shape in enumerate(shapes):
        lists = [n for n, other in enumerate(shapes) if other == shape[:2]]
        if len(shape) == 3 and shape[::2] == (1, 4) and len(lists) == 2:
            return _Objects([place, *lists], terms)
    for is_of_kind, kind in ((figures.is_row_of_scores, _Classes), (_is_map_of_classes, _Pixels)):
        heads = enumerate(zip(outputs, values, strict=True))
        if places := [n for n, head in heads if is_of_kind(graph, *head, len(terms.labels))]:
            # The labels are those of the first.
            return kind(sorted(places, key=lambda n: shapes[n][-1] != len(terms.labels)), terms)
    return None


def _is_map_of_classes(graph: Graph, number: int, value: Array, labels: int) -> bool:
    if value.ndim not in (3, 4) or value.shape[0] != 1 or min(value.shape[1:3]) < _SMALLEST_MAP:
        return False
    shapes = (graph.tensors[n].shape for n in graph.inputs)
    if not (sizes := [shape[1:3] for shape in shapes if drawing.is_picture(shape)]):
        return False
    if value.shape[3:] in ((), (1,)):
        return figures.last_operator(graph, number) == "ARG_MAX"
    # Three channels are more often a picture, and a smaller map holds key points or features.
    is_bare = len(graph.outputs) == 1 and value.shape[-1] != 3 and value.shape[1:3] in sizes
    return is_bare or figures.is_known_to_score(graph, number, value, labels)


class _Classes(_Counter):
    def __init__(self, places: Sequence[int], terms: Terms) -> None:
        super().__init__(places, terms)
        self._by_name: dict[str, set[int]] = defaultdict(set)
        for index, label in enumerate(terms.labels):
            # Such as `n01440764 tench, Tinca tinca`.
            parts = re.split(r",|(?<=\d) ", label)
            for name in (label, *parts):
                self._by_name[_plain(name)].add(index)

    def add(self, name: str, wanted: Sequence[Array], got: Sequence[Array]) -> Disagreement:
        best = [(int(wanted[n].argmax()), int(got[n].argmax())) for n in self._places]
        (expected, actual), differing = best[0], [pair for pair in best if pair[0] != pair[1]]
        folder = _plain(PurePath(name).parent.name)
        is_index = folder.isdecimal() and int(folder) < wanted[self._places[0]].size
        right = self._by_name.get(folder, {int(folder)} if is_index else ()) if folder else ()
        self._counts.update(all=1, same=not differing, labelled=bool(right))
        self._counts.update(reference=expected in right, backend=actual in right)
        if not differing:
            return Disagreement(name, 1.0)
        return Disagreement(
            name, 0.0, *map(self._label if expected != actual else str, differing[0])
        )

    def total(self) -> Agreement:
        found = Agreement("classes", self._share("same"), int(self._counts["all"]))
        if not self._counts["labelled"]:
            return found
        return replace(
            found,
            labelled=int(self._counts["labelled"]),
            reference_accuracy=self._share("reference", "labelled"),
            backend_accuracy=self._share("backend", "labelled"),
        )


def _plain(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", name.casefold())).strip()


class _Tokens(_Counter):
    def __init__(self, places: Sequence[int], terms: Terms) -> None:
        super().__init__(places, terms)
        self._same: list[bool] = []

    def add(self, name: str, wanted: Sequence[Array], got: Sequence[Array]) -> Disagreement:
        expected, actual = (int(each[self._places[0]].argmax()) for each in (wanted, got))
        self._same.append(expected == actual)
        return Disagreement(name, float(expected == actual), str(expected), str(actual))

    def total(self) -> Agreement:
        positions = tuple(self._terms.positions[: len(self._same)])
        differing = tuple(p for p, same in zip(positions, self._same, strict=True) if not same)
        share = sum(self._same) / len(positions)
        return Agreement(
            "tokens", share, len(positions), positions=positions, differing_positions=differing
        )


class _Objects(_Counter):
    _overlap = 0.0

    def add(self, name: str, wanted: Sequence[Array], got: Sequence[Array]) -> Disagreement:
        boxes, classes, scores = self._places
        # Converters order the two lists differently, and only classes are whole numbers.
        # The backend's are no guide to that, unless the reference has found nothing.
        guide = wanted if (wanted[classes] % 1).any() or (wanted[scores] % 1).any() else got
        if (guide[classes] % 1).any():
            classes, scores = scores, classes
        self.answers = expected, actual = [
            self._found(each[boxes][0], each[classes][0], each[scores][0]) for each in (wanted, got)
        ]
        left = list(expected)
        for one in actual:
            overlaps = [_overlap(one, other) * (one.kind == other.kind) for other in left]
            if (best := max(overlaps, default=0)) >= _LEAST_OVERLAP:
                del left[overlaps.index(best)]
                self._overlap += best
        same = len(expected) - len(left)
        count = len(actual) + len(left)
        self._counts.update(all=count, same=same, missed=len(left), extra=len(actual) - same)
        return Disagreement(name, same / count if count else 1.0)

    def _found(self, boxes: Array, classes: Array, scores: Array) -> list[Found]:
        order = (
            n for n in np.argsort(-scores, kind="stable") if scores[n] >= self._terms.min_score
        )
        return [
            Found(int(classes[n]), self._label(int(classes[n])), scores[n], boxes[n]) for n in order
        ]

    def total(self) -> Agreement:
        counts = self._counts
        return Agreement(
            "objects",
            self._share("same"),
            counts["all"],
            min_score=self._terms.min_score,
            missed=counts["missed"],
            extra=counts["extra"],
            mean_overlap=self._overlap / counts["same"] if counts["same"] else None,
        )


def _overlap(one: Found, other: Found) -> float:
    """Intersection over union, of boxes that are given by two corners."""

    def area(low: Array, high: Array) -> float:
        return float(np.maximum(high - low, 0).prod())

    a, b = one.box, other.box
    if np.array_equal(a, b):
        return 1.0
    common = area(np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:]))
    return common / ((area(a[:2], a[2:]) + area(b[:2], b[2:]) - common) or 1)


class _Pixels(_Counter):
    def __init__(self, places: Sequence[int], terms: Terms) -> None:
        super().__init__(places, terms)
        # By map and class: the pixels that both give to it, and those that each does.
        self._both: Counter[tuple[int, float]] = Counter()
        self._each: Counter[tuple[int, float]] = Counter()

    def add(self, name: str, wanted: Sequence[Array], got: Sequence[Array]) -> Disagreement:
        own = Counter[str]()
        for place in reversed(self._places):  # The first is left as the one to draw.
            maps = (np.atleast_3d(each[place][0]) for each in (wanted, got))
            expected, actual = (m.argmax(-1) if m.shape[-1] > 1 else m[..., 0] for m in maps)
            self.answers, same = (expected, actual), expected == actual
            for counter, pixels in ((self._both, expected[same]), (self._each, [expected, actual])):
                for kind, count in zip(*np.unique(pixels, return_counts=True), strict=True):
                    counter[place, float(kind)] += int(count)
            own.update(all=same.size, same=int(same.sum()))
        self._counts.update(own)
        return Disagreement(name, own["same"] / own["all"])

    def total(self) -> Agreement:
        overlaps = [self._both[k] / (count - self._both[k]) for k, count in self._each.items()]
        mean = sum(overlaps) / len(overlaps)
        return Agreement("pixels", self._share("same"), self._counts["all"], mean_overlap=mean)
