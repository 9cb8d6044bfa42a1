"""Cases joined by the names of their tensors. That says a graph, as a Case says a node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from delegate.case import Case, Tensor
from delegate.graph.graph import Graph, Node, TensorSpec

# In place of an operator, in case files and results.
GRAPH = "graph"
# A parameter this short is shown by its values.
_MOST_VALUES_SHOWN = 10


class Step(NamedTuple):
    """A node, and a name for each of its case's tensors. An omitted operand's is empty."""

    case: Case
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @property
    def operands(self) -> dict[str, Tensor]:
        pairs = zip(self.inputs, self.case.inputs, strict=True)
        return {name: tensor for name, tensor in pairs if tensor}

    @property
    def results(self) -> dict[str, Tensor]:
        return dict(zip(self.outputs, self.case.outputs, strict=True))

    def given(self, tensors: Mapping[str, Tensor]) -> "Step":
        """With these in the places of the operands of the same names."""
        pairs = zip(self.inputs, self.case.inputs, strict=True)
        inputs = [tensors.get(name, tensor) for name, tensor in pairs]
        return self._replace(case=replace(self.case, inputs=inputs))

    def alone(self) -> Case:
        inputs = list(self.case.inputs)
        for position, (name, tensor) in enumerate(zip(self.inputs, inputs, strict=True)):
            if tensor and (first := self.inputs.index(name)) < position:
                inputs[position] = replace(tensor, same_as=first)
        return replace(self.case, inputs=inputs)


@dataclass(frozen=True, eq=False)
class CaseGraph:
    """The steps are in the order of execution."""

    steps: Sequence[Step]
    outputs: Sequence[str]

    @property
    def made(self) -> dict[str, Tensor]:
        return {name: tensor for step in self.steps for name, tensor in step.results.items()}

    @property
    def inputs(self) -> dict[str, Tensor]:
        """What no step makes, be it fed or constant."""
        made = self.made
        return {n: t for step in self.steps for n, t in step.operands.items() if n not in made}

    @property
    def unused(self) -> list[str]:
        used = {name for step in self.steps for name in step.inputs}
        return [name for name in self.made if name not in used]

    @property
    def operators(self) -> tuple[str, ...]:
        return tuple(step.case.operator for step in self.steps)

    def given(self, tensors: Mapping[str, Tensor]) -> "CaseGraph":
        """With other inputs. What the steps make of them still has to be computed."""
        return replace(self, steps=[step.given(tensors) for step in self.steps])

    def of(self, steps: Sequence[Step]) -> "CaseGraph":
        """Other steps, which give out what they do not use and what this graph gave out."""
        other = CaseGraph(steps, ())
        wanted = {*self.outputs, *other.unused}
        return CaseGraph(steps, [name for name in other.made if name in wanted])

    def __str__(self) -> str:
        nodes, shown = [], set()

        def described(name: str, tensor: Tensor | None) -> str:
            if tensor is None:
                return "omitted"
            if name in shown:
                return name
            is_parameter = tensor.constant and tensor.type in ("int32", "int64")
            if is_parameter and tensor.data.size <= _MOST_VALUES_SHOWN:
                return str(tensor.data.tolist())
            shown.add(name)
            return f"{name}: {'output ' * (name in self.outputs)}{tensor}"

        for case, inputs, outputs in self.steps:
            operands = ", ".join(map(described, inputs, case.inputs))
            options = "".join(f", {name}={value}" for name, value in case.options.items())
            results = ", ".join(map(described, outputs, case.outputs))
            nodes.append(f"{case.operator}({operands}{options}) -> {results}")
        return "; ".join(nodes)


def joined(cases: CaseGraph, parts: Sequence[Graph]) -> Graph:
    """One graph, from that of each step's case."""
    tensors: dict[int, TensorSpec] = {}
    numbers: dict[str, int] = {}
    nodes: list[Node] = []
    fed = []
    for step, part in zip(cases.steps, parts, strict=True):
        # Any nodes before the last only unpack its constants.
        own = part.nodes[-1]
        names = dict(zip((*own.inputs, *own.outputs), (*step.inputs, *step.outputs), strict=True))
        new = {-1: -1}
        for old, spec in part.tensors.items():
            new[old] = (
                numbers.setdefault(names[old], len(tensors)) if old in names else len(tensors)
            )
            if new[old] not in tensors:
                tensors[new[old]] = spec
                fed += [new[old]] * (old in part.inputs)
        written = {number for node in nodes for number in node.outputs}
        for node in part.nodes:
            inputs, outputs, inner = (
                tuple(new[old] for old in group)
                for group in (node.inputs, node.outputs, node.intermediates)
            )
            if not written.issuperset(outputs):
                renumbered = replace(node, inputs=inputs, outputs=outputs, intermediates=inner)
                nodes.append(replace(renumbered, number=len(nodes)))
    return Graph(tensors, nodes, fed, [numbers[name] for name in cases.outputs])
