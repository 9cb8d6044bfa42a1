"""The steps of each scenario, and taking them in a worker."""

import operator
import time
from collections.abc import Iterator

from delegate import limits
from delegate.backends.bench import Bench
from delegate.backends.request import Allocate, Free, Invoke, Load, Measure, Step
from delegate.check import defined
from delegate.check.compare import fill_for
from delegate.check.decide.evidence import Played
from delegate.check.scenario import Kind, Script
from delegate.engine.evidence.requests import request_for

# Between two measures of memory: at first, and at most. A cache may take thousands to fill.
_COUNTS = {Kind.REPEATED: (4, 16_384), Kind.RELOADED: (2, 128)}
# No longer run is begun after one that took this long, or that leaked this much.
_SECONDS, _LEAKED = 1.5, 64 * limits.MIB


class _Steps:
    def __init__(self, script: Script) -> None:
        self._models = script.models
        self.requests = [request_for(model.graph, as_shipped=True) for model in script.models]
        self.steps: list[Step] = []
        self.turns: list[tuple[int, int]] = []

    def load(self, model: int, slot: int = 0, *, only_resize: bool = False) -> None:
        for step in self.requests[model].steps:
            if isinstance(step, Allocate) or (isinstance(step, Load) and not only_resize):
                self.steps.append(step._replace(slot=slot))

    def invoke(self, model: int, number: int, slot: int = 0, times: int = 1) -> None:
        graph, answers = self._models[model]
        if graph.has_state and number >= len(answers):
            return
        step: Invoke = self.requests[model].invokes[number := number % len(answers)]
        fills = dict(zip(step.outputs, map(fill_for, answers[number]), strict=True))
        if times > 1:
            self.steps.append(step._replace(slot=slot, times=times, outputs=()))
            self.turns.append((-1, 0))
        else:
            self.steps.append(step._replace(slot=slot, fills=fills))
            self.turns.append((model, number))


def play(script: Script, bench: Bench) -> Played:
    for count in _counts(script.kind):
        began, steps = time.monotonic(), _written(script, count)
        request = steps.requests[0]._replace(steps=steps.steps)
        execution = bench.subject.run(request).unless_crashed()
        measures = execution.memory = execution.memory[1:]  # The first has costs of its own.
        grows = measures[1:] and any(map(operator.lt, measures[-2], measures[-1]))
        if execution.failed_at is not None or not grows:
            break
        if (
            time.monotonic() > began + _SECONDS
            or measures[-1].resident - measures[0].resident > _LEAKED
        ):
            break
    read = [pair for pair in zip(steps.turns, execution.outputs, strict=False) if pair[0][0] >= 0]
    if execution.failed_at is None:
        graphs = [model.graph for model in script.models]
        execution.outputs = [
            defined.cleared(graphs[model], graphs[model].outputs, outputs, number)
            for (model, number), outputs in read
        ]
    return Played(execution, [turn for turn, _ in read], count)


def _counts(kind: Kind) -> Iterator[int]:
    count, most = _COUNTS.get(kind, (1, 1))
    while count <= most:
        yield count
        count *= 4


def _written(script: Script, count: int) -> _Steps:
    steps, other = _Steps(script), len(script.models) - 1
    has_state = script.models[0].graph.has_state
    steps.load(0)
    if script.kind is Kind.INTERLEAVED:
        # Twice the same model gets other inputs, so that one cannot answer for the other.
        theirs = 0 if other or has_state else 1
        steps.load(other, slot=1)
        steps.invoke(0, 0)
        steps.invoke(other, theirs, slot=1)
        steps.steps.append(Free(1))
        steps.invoke(0, 1)
        steps.load(other, slot=1)
        steps.invoke(other, 0, slot=1)
        return steps
    for number in range(len(script.models[0].outputs)):
        steps.invoke(0, number)
    for model in (1, 0) if script.kind is Kind.RESIZED else ():
        steps.load(model, only_resize=True)
        steps.invoke(model, 0)
    steps.steps += [Measure()] * (script.kind in _COUNTS)
    for _ in range(3) if script.kind in _COUNTS else ():
        for _ in range(count) if script.kind is Kind.RELOADED else ():
            steps.steps.append(Free())
            steps.load(0)
            steps.invoke(0, 0, times=2)
        if script.kind is Kind.REPEATED:
            steps.invoke(0, 0, times=count)
        steps.steps.append(Measure())
    if script.kind in _COUNTS and not has_state:
        steps.invoke(0, 0)
    return steps
