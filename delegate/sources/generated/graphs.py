"""Generated graphs: first the patterns that delegates fuse or fold, then random growth."""

import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from delegate.case import Case, Shape, Tensor
from delegate.check.test import Test
from delegate.engine.make_graph import answered, make_graph
from delegate.engine.run.job import Job
from delegate.engine.shrink.search import naming_culprits
from delegate.errors import InputError, Unsupported, require
from delegate.graph.case_graph import GRAPH, CaseGraph, Step
from delegate.operators import registry
from delegate.operators.entry import second_invoke
from delegate.operators.shared.draw import SPAN
from delegate.sources.generated import graph_choices as choices
from delegate.sources.generated import graph_nodes
from delegate.sources.generated.graph_nodes import Dice

FEWEST_NODES, MOST_NODES = 2, 8
# So many graphs are a pattern and no more. Most of the later ones grow from one.
BARE_PATTERNS = 20 * len(choices.PATTERNS)
_DRAFTS_FOR_A_NODE = 5
_POSITIVE = (0.3, 5.0)
_ID = re.compile(rf"{GRAPH}/(\d{{1,10}})(?:/seed=(\d{{1,19}}))?", re.IGNORECASE | re.ASCII)


def jobs(count: int, seed: int = 0) -> Iterator[Job]:
    return (_job(number, seed) for number in range(count))


def is_id(text: str) -> bool:
    return text.lower().split("/")[0] == GRAPH


def job_for(graph_id: str) -> Job:
    """Any graph, by its id alone."""
    if not (found := _ID.fullmatch(graph_id)):
        raise InputError(f"{graph_id!r} is no graph's id, such as graph/17 or graph/17/seed=3")
    return _job(int(found[1]), int(found[2] or 0))


def _job(number: int, seed: int) -> Job:
    name = f"{GRAPH}/{number}" + f"/seed={seed}" * bool(seed)
    recipe = functools.partial(_test, number, seed)
    return naming_culprits(Job(name, GRAPH, name, GRAPH, recipe, ("sweep",), generated=True))


def _test(number: int, seed: int) -> Test:
    return make_graph(generate(number, seed))


def generate(number: int, seed: int = 0) -> CaseGraph:
    dice = Dice(f"{number}/{seed}")
    is_bare = number < BARE_PATTERNS
    pattern: Sequence[str] = choices.PATTERNS[number % len(choices.PATTERNS)]
    if not is_bare and dice.chance(0.4):
        pattern = ()
    size = len(pattern) if is_bare else dice.pick(range(FEWEST_NODES, MOST_NODES + 1))
    while True:
        # An input that does not suit the pattern shows at once, so another try costs little.
        with contextlib.suppress(Unsupported):
            growing = _Growing(dice, is_bare)
            growing.follow(pattern)
            growing.grow(size)
            return growing.finished()


class _Growing:
    """A graph so far. Its methods raise Unsupported where it cannot go on."""

    def __init__(self, dice: Dice, is_bare: bool) -> None:
        self._dice = dice
        self._is_bare = is_bare
        self._steps: list[Step] = []
        self._tensors: dict[str, Tensor] = {}
        # The data that a new node may read, oldest first.
        self._open: list[str] = []
        type, span = dice.pick(choices.TYPES.split()), _POSITIVE if dice.chance(0.15) else SPAN
        self._open.append(self._named(dice.draw(type).tensor(self._shape(), span)))

    def _shape(self) -> Shape:
        pick = self._dice.pick
        rank = pick(choices.RANKS)
        if self._dice.chance(0.35):  # Where extents are equal, no shape gives a mix-up away.
            return (pick((2, 3, 4)),) * rank
        shape = (*(pick(choices.EXTENTS) for _ in range(rank - 1)), pick(choices.CHANNELS))
        return (pick((1, 1, 2)), *shape[1:]) if rank > 3 else shape

    def _named(self, tensor: Tensor) -> str:
        name = f"t{len(self._tensors)}"
        self._tensors[name] = tensor
        return name

    def follow(self, pattern: Sequence[str]) -> None:
        for operators in pattern:
            self._add(operators, self._open[-1])

    def grow(self, size: int) -> None:
        for _ in range(10 * size):
            if len(self._steps) >= size:
                return
            source = self._open[-1] if self._dice.chance(0.7) else self._dice.pick(self._open)
            with contextlib.suppress(Unsupported):
                self._add(choices.OPERATORS, source)
        require(len(self._steps) >= FEWEST_NODES, "nothing can follow")

    def _add(self, operators: str, source: str) -> None:
        """One of the operators, reading `source`."""
        dice, type = self._dice, self._tensors[source].type
        fitting = [name for name in operators.split() if graph_nodes.takes(name, type)]
        require(fitting, f"none takes {type}")
        operator = dice.pick(fitting)
        # The other parts of a split are there to be joined again.
        shares = dice.chance(0.9 if len(CaseGraph(self._steps, ()).unused) > 1 else 0.5)
        for _ in range(_DRAFTS_FOR_A_NODE):
            before = len(self._steps), dict(self._tensors)
            try:
                step = self._step(operator, source, shares=shares)
            except Unsupported:
                self._steps, self._tensors = self._steps[: before[0]], before[1]
            else:
                self._open += [name for name, made in step.results.items() if made.data.ndim]
                return
        raise Unsupported(f"no {operator} fits")

    def _step(self, operator: str, source: str, *, shares: bool = False) -> Step:
        dice, entry = self._dice, registry()[operator]
        case, fit_output = graph_nodes.draft(operator, self._tensors[source], dice)
        # Other operands that are data as the first is, and not weights or parameters.
        is_joining = "broadcast" in entry.base or "inputs" in entry.base
        names: list[str] = []
        for position, tensor in enumerate(case.inputs):
            if tensor is None or position == entry.data_operand:
                names.append(source if tensor else "")
            elif shares and is_joining:
                names.append(self._existing(source, names))
            else:
                names.append(self._operand(tensor))
        if is_joining and dice.chance(0.3):
            names.reverse()
        case = replace(case, inputs=[self._tensors.get(name) for name in names])
        case = graph_nodes.answered(case, fit_output=fit_output)
        step = Step(case, tuple(names), tuple(map(self._named, case.outputs)))
        require(self._is_steady(case, step), "rounding would change its answer")
        self._steps.append(step)
        return step

    def _is_steady(self, case: Case, step: Step) -> bool:
        made = {name for earlier in self._steps for name in earlier.outputs}
        return graph_nodes.is_steady(
            case, [n for n, name in enumerate(step.inputs) if name in made]
        )

    def _existing(self, source: str, taken: Sequence[str]) -> str:
        """A tensor to go with `source`: one that nothing reads yet, or else any, or itself."""

        def form(name: str) -> object:
            return self._tensors[name].type, self._tensors[name].data.ndim

        alike = [name for name in self._open if form(name) == form(source)]
        unread = [n for n in CaseGraph(self._steps, ()).unused if n in alike and n not in taken]
        return self._dice.pick(unread if unread and self._dice.chance(0.9) else [*alike, source])

    def _operand(self, tensor: Tensor) -> str:
        """Now and then a constant is left for the delegate to compute."""
        dice, has_room = self._dice, len(self._steps) < MOST_NODES - 2 and not self._is_bare
        if not (has_room and tensor.constant and tensor.type == "float32" and dice.chance(0.2)):
            return self._named(tensor)
        operator = dice.pick(choices.ON_CONSTANTS.split())
        if operator == "DEQUANTIZE":
            draw = dice.draw(dice.pick(("float16", "float16", "qint8")))
            tensor = draw.tensor(tensor.data.shape, (-1.0, 1.0), constant=True)
        require(tensor.data.ndim, "no draft is for a scalar")
        [(name, made)] = self._step(operator, self._named(tensor)).results.items()
        require(made.data.shape == tensor.data.shape, "the draft wants that shape")
        return name

    def finished(self) -> CaseGraph:
        dice, graph = self._dice, CaseGraph(self._steps, ())
        share = 0.15 if self._is_bare else 0.25
        outputs = [name for name in graph.made if name in graph.unused or dice.chance(share)]
        graph = replace(graph, outputs=outputs)
        if dice.chance(0.2):
            with contextlib.suppress(Unsupported):
                return self._twice(graph)
        return graph

    def _twice(self, graph: CaseGraph) -> CaseGraph:
        """A second invoke gets the same values in the opposite order, so that they suit as well."""
        inputs = {
            name: replace(tensor, second=tensor.data.ravel()[::-1].reshape(tensor.data.shape))
            for name, tensor in graph.inputs.items()
            if not (tensor.constant or tensor.variable)
        }
        graph = answered(graph.given(inputs))
        for step in graph.steps:
            if case := second_invoke(step.case, registry()[step.case.operator]):
                is_telling = all(map(graph_nodes.is_telling, case.outputs))
                require(is_telling and self._is_steady(case, step), "the other values do not suit")
        return graph
