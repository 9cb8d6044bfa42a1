"""What one signature of a model is run on: the user's samples, seeded values, and other sizes."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from delegate.backends.bench import Bench
from delegate.check.test import Dataset
from delegate.engine.evidence import samples
from delegate.engine.run.runner import Runner
from delegate.errors import Unsupported
from delegate.graph.graph import Graph
from delegate.graph.random_data import is_lone_integer
from delegate.results.reasons import Note
from delegate.sources.model import sizes, steps
from delegate.sources.model.model_values import Observed, Observer

_INVOKES, _INVOKES_WITH_AN_INDEX, _INVOKES_WITH_STATE = 2, 3, 4
# Of the user's samples, each node is checked on this many, and on the worst of each backend.
_FEW = 3


class Trials(NamedTuple):
    # One for each size of its inputs. The first has the seeded invokes.
    sizes: Sequence[Observed]
    dataset: Dataset | None = None
    # At a size other than the first's, if it can be resized. It need not be among `sizes`.
    other_size: Graph | None = None
    # Of a language model's steps.
    positions: Sequence[int] = ()


def usual_invokes(graph: Graph) -> int:
    if graph.has_state:
        return _INVOKES_WITH_STATE
    has_index = any(is_lone_integer(graph.tensors[number]) for number in graph.inputs)
    return _INVOKES_WITH_AN_INDEX if has_index else _INVOKES


def trials(
    graph: Graph,
    names: Sequence[str],
    seeded: int,
    fixed: Collection[int],
    observer: Observer,
    runner: Runner,
    carried: steps.Steps | None = None,
) -> Trials:
    """Its inputs hold a value for each of the `names`. The user chose the sizes of `fixed` ones."""
    few, dataset, problem = list(range(len(names))), None, None
    is_of_one_size = all(graph.input_shapes(n) == graph.input_shapes() for n in few)
    if carried:
        try:
            # A full cache serves every step, whose mask hides what came later.
            (dataset, graph), names = steps.answered(carried, observer), carried.names
            few = sorted({0, len(names) - 1, *_worst(dataset, runner)})
        except Unsupported as why:
            few, problem = few[:_FEW], Note.of(why)
    elif (len(names) > _FEW or not is_of_one_size) and not graph.has_state:
        try:
            dataset = Dataset(observer.answered(graph), names)
            few = sorted({*few[:_FEW], *_worst(dataset, runner)})
        except Unsupported as why:
            few, problem = few[:_FEW], Note.of(why)
    groups = defaultdict(list)
    for invoke in few:
        groups[tuple(graph.input_shapes(invoke))].append(invoke)
    found: list[Observed] = []
    for group in groups.values():
        observed = observer.observe(graph.at(group), 0 if found else seeded, vary=not found)
        found.append(replace(observed, samples=[names[invoke] for invoke in group]))
    found = found or [observer.observe(graph, seeded)]
    if problem and not found[0].whole_reason:
        found[0] = replace(found[0], whole_reason=problem)
    if sizes.is_stuck_at_one(graph, [each.graph.input_shapes() for each in found], fixed):
        found = _with_larger(found, graph.at(few[:1]) if few else graph, fixed, observer, seeded)
    others = found[1:]
    if not others and sizes.is_open(graph) and not found[0].whole_reason:
        others = _with_larger(found, graph.at(few[:1]) if few else graph, (), observer, seeded)[1:]
    return Trials(
        found, dataset, others[-1].graph if others else None, carried.positions if carried else ()
    )


def _with_larger(
    found: list[Observed], graph: Graph, fixed: Collection[int], observer: Observer, seeded: int
) -> list[Observed]:
    first = found[0]
    for resized in sizes.larger(graph, fixed):
        observed = observer.observe(resized, 1 if not first.whole_reason else seeded)
        if not observed.whole_reason and first.whole_reason and not first.samples:
            return [observed]  # Such as a convolution, which needs more than one pixel.
        if not observed.whole_reason or (
            first.whole_reason and observed.node_reasons.keys() <= first.node_reasons.keys()
        ):
            return [*found, observed]
    return found


def _worst(dataset: Dataset, runner: Runner) -> set[int]:
    """For each backend, the sample that is furthest off or on which it raises."""
    found = set()
    for name in runner.environment.backends:
        with contextlib.closing(runner.on(name)) as own:
            answer = own.perform(functools.partial(_furthest, dataset))
        found |= answer if isinstance(answer, set) else set()
    return found


def _furthest(dataset: Dataset, bench: Bench) -> set[int]:
    survey = samples.survey(dataset, None, bench)
    if survey.failure:
        return {len(survey.distances)}
    return {survey.distances.index(max(survey.distances))} if survey.distances else set()
