"""The graph of a case, of a user's model or of a piece of one. Weights stay in their file."""

import itertools
import mmap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from delegate import limits
from delegate.case import TYPE_NAMES, Array, Shape
from delegate.graph import options as option_tables

_DTYPES = {name: dtype for dtype, name in TYPE_NAMES.items()}
# TFLite gives no delegate a subgraph whose name starts like this.
PINNED = "VALIDATION:"


class Stored(NamedTuple):
    """Some bytes of a file."""

    path: str
    offset: int
    size: int
    # Of the values, where it may differ from one invoke to the next.
    shape: Shape | None = None

    def mapped(self) -> Array:
        if not self.size:
            return np.empty(0, np.uint8)
        slack = self.offset % mmap.ALLOCATIONGRANULARITY
        with open(self.path, "rb", buffering=0) as file:
            pages = mmap.mmap(
                file.fileno(),
                slack + self.size,
                access=mmap.ACCESS_READ,
                offset=self.offset - slack,
            )
        return np.frombuffer(pages, np.uint8, offset=slack)


class Scales(NamedTuple):
    scale: Array
    zero_point: Array
    axis: int = 0


class Blocks(NamedTuple):
    """Quantisation whose parameters are tensors, given by their numbers or as -1."""

    scales: int
    zero_points: int
    size: int
    # Or MultiAxisQuantization.
    table: str = "BlockwiseQuantization"
    # That table's list: a block's shape, or the quantised dimensions.
    extents: Shape = ()


class SparseDimension(NamedTuple):
    """Dense with this size, or compressed: each segment is a run of the indices that are kept."""

    dense_size: int
    segments: Array | None = None
    indices: Array | None = None


class Sparsity(NamedTuple):
    """The schema's SparsityParameters."""

    traversal_order: Shape
    block_map: Shape
    dimensions: tuple[SparseDimension, ...]


@dataclass(frozen=True, eq=False)
class TensorSpec:
    """A tensor of a graph. `values` has a constant's data, or what it holds at each invoke."""

    # The schema's name in lower case or, for a type that is newer than it, `type` and a number.
    element: str
    shape: Shape
    scales: Scales | None = None
    values: tuple[Stored | Array, ...] = ()
    constant: bool = False
    variable: bool = False
    # The shape with -1 for each extent that may vary.
    shape_signature: Shape = ()
    name: str = ""
    # Why no piece can hold it, if none can.
    unsupported_reason: str = ""
    # With it, `values` has only the elements that are stored.
    sparsity: Sparsity | None = None
    blocks: Blocks | None = None
    # It holds a user's weights or inputs, or copies of them.
    private: bool = False

    @property
    def dtype(self) -> np.dtype[Any] | None:
        return _DTYPES.get(self.element)

    @property
    def type(self) -> str:
        return f"q{self.element}" if self.scales or self.blocks else self.element

    def raw(self) -> Array:
        """A constant's bytes."""
        data = self.values[0]
        if isinstance(data, Stored):
            return data.mapped()
        return np.ascontiguousarray(data).reshape(-1).view(np.uint8)

    def value(self, invoke: int = 0) -> Array:
        """The last value holds for any later invoke."""
        data = self.values[min(invoke, len(self.values) - 1)]
        if not isinstance(data, Stored):
            return data
        values = np.array(data.mapped()).view(_DTYPES[self.element])
        if self.sparsity:
            return values
        return values.reshape(self.shape if data.shape is None else data.shape)

    def shape_at(self, invoke: int) -> Shape:
        shape = self.values[min(invoke, len(self.values) - 1)].shape if self.values else None
        return self.shape if shape is None else shape

    def holding_stored(self, places: Sequence[Stored]) -> "TensorSpec":
        return replace(self, values=tuple(places), shape=places[0].shape or ())

    def holding(self, *values: Array) -> "TensorSpec":
        return replace(self, values=values, shape=self.shape if self.sparsity else values[0].shape)

    def __str__(self) -> str:
        role = "const " if self.constant else "variable " if self.variable else ""
        return (
            f"{role}{'sparse ' * bool(self.sparsity)}{self.type}[{','.join(map(str, self.shape))}]"
        )


@dataclass(frozen=True, eq=False)
class Node:
    """Tensors are given by their numbers in the user's model, and -1 is an omitted one."""

    number: int
    operator: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options_table: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    version: int = 1
    intermediates: tuple[int, ...] = ()
    custom_name: bytes = b""
    custom_options: bytes = b""
    # Why it cannot be cut out, if it cannot.
    unsupported_reason: str = ""
    # If its options are unknown: the subgraphs that no other node calls.
    may_call: tuple[int, ...] = ()

    @property
    def operands(self) -> list[int]:
        return [number for number in self.inputs if number >= 0]

    @property
    def results(self) -> list[int]:
        return [number for number in self.outputs if number >= 0]

    @property
    def calls(self) -> list[int]:
        """The numbers of the subgraphs that it runs."""
        defaults = option_tables.naming_subgraphs(self.options_table).items()
        named = (n for name, none in defaults for n in np.ravel(self.options.get(name, none)))
        return [*map(int, named), *self.may_call]

    @property
    def is_control_flow(self) -> bool:
        """A composite is not: it only names the nodes that it stands for."""
        is_composite = self.operator == "STABLEHLO_COMPOSITE" and not self.may_call
        return bool(self.calls) and not is_composite

    @property
    def may_unpack_weights(self) -> bool:
        """If its operands are constants, a delegate takes what it gives for one too."""
        return self.operator in ("DEQUANTIZE", "DENSIFY")

    @property
    def label(self) -> str:
        return self.custom_name.decode(errors="replace")[:80] or self.operator


@dataclass(frozen=True, eq=False)
class Graph:
    tensors: Mapping[int, TensorSpec]
    nodes: Sequence[Node]
    inputs: Sequence[int]
    outputs: Sequence[int]
    # The file that holds just this graph, if one does, and the inputs given other shapes since.
    file: str = ""
    resized: Sequence[int] = ()
    # Its outputs hold what TFLite's reference kernels gave for just these inputs.
    answered: bool = False
    # The model's other subgraphs, which options number from 1.
    subgraphs: Sequence["Graph"] = ()
    name: str = ""
    # Which subgraph of its model it is, or was cut from.
    number: int = 0
    signature_key: str = ""
    # Of its file's subgraphs.
    first_is_pinned: bool = False
    # The inputs under the signature's names for them.
    input_names: Mapping[str, int] = field(default_factory=dict)
    # Its inputs and outputs as a caller sees them, with those that are constant or passed through.
    arguments: Sequence[int] = ()
    returns: Sequence[int] = ()
    # The outputs under the signature's names for them.
    output_names: Mapping[str, int] = field(default_factory=dict)
    # Its model's metadata `reduced_precision_support`, such as `fp16accfp16`.
    reduced_precision: bytes = b""

    @property
    def allows_float16(self) -> bool:
        return b"fp16" in self.reduced_precision.partition(b"acc")[0]

    @property
    def is_one_node(self) -> bool:
        return len(self.nodes) == 1 and not self.nodes[0].calls

    @property
    def is_pinned(self) -> bool:
        return self.name.startswith(PINNED)

    @property
    def has_state(self) -> bool:
        specs = (spec for each in self.reached() for spec in each.tensors.values())
        return any(spec.variable or spec.element == "resource" for spec in specs)

    def entries(self) -> list["Graph"]:
        """Of a model: the subgraphs that an application invokes."""
        others = (each for each in self.subgraphs if each.signature_key)
        return [self, *(replace(each, subgraphs=self.subgraphs) for each in others)]

    def called_by(self, nodes: Iterable[Node]) -> list["Graph"]:
        numbers = dict.fromkeys(number for node in nodes for number in node.calls)
        return [self.subgraphs[n - 1] for n in numbers if 0 < n <= len(self.subgraphs)]

    def reached(self) -> list["Graph"]:
        """Itself, and then each subgraph that its nodes call, directly or not."""
        found = [self]
        for graph in found if self.subgraphs else ():
            known = {each.number for each in found}
            found += [each for each in self.called_by(graph.nodes) if each.number not in known]
        return found

    @property
    def invokes(self) -> int:
        return max([1, *(len(self.tensors[number].values) for number in self.inputs)])

    def feeds(self, invoke: int = 0) -> list[Array]:
        return [self.tensors[number].value(invoke) for number in self.inputs]

    def input_shapes(self, invoke: int = 0) -> list[Shape]:
        return [self.tensors[number].shape_at(invoke) for number in self.inputs]

    def at(self, invokes: Sequence[int]) -> "Graph":
        """With just these of its invokes, which must have inputs of one size."""
        tensors = {
            number: replace(
                spec,
                values=tuple(spec.values[min(n, len(spec.values) - 1)] for n in invokes),
                shape=spec.shape_at(invokes[0]),
            )
            for number, spec in self.tensors.items()
            if spec.values and not spec.constant
        }
        return self.updated(tensors)

    def static(self) -> "Graph":
        """To be written anew, with no extent left open. Tensors keep their places."""
        tensors = {n: replace(spec, shape_signature=()) for n, spec in self.tensors.items()}
        calls = any(node.calls for node in self.nodes)
        subgraphs = [replace(each, subgraphs=()).static() for each in self.subgraphs if calls]
        return replace(self, tensors=tensors, file="", resized=(), subgraphs=subgraphs)

    def updated(self, tensors: Mapping[int, TensorSpec]) -> "Graph":
        return replace(self, tensors={**self.tensors, **tensors})

    def positions(self, numbers: Sequence[int]) -> list[int]:
        """Where these tensors are in the graph's own flatbuffer."""
        places = {number: place for place, number in enumerate(self.tensors)} if numbers else {}
        return [places[number] for number in numbers]

    def piece(self, nodes: Sequence[Node]) -> "Graph":
        """Some of the nodes as a graph, which gives out whatever the others need of them."""
        inside = {node.number for node in nodes}
        needed = {n for node in self.nodes if node.number not in inside for n in node.operands}
        return self.cut(nodes, needed.union(self.outputs))

    def cut(self, nodes: Sequence[Node], needed: Iterable[int] = ()) -> "Graph":
        own = cut(self.tensors, nodes, needed, self.number)
        if any(node.calls for node in nodes):
            # The others keep their numbers, but not their weights.
            used = {each.number for each in replace(own, subgraphs=self.subgraphs).reached()[1:]}
            others = enumerate(self.subgraphs, 1)
            kept = [g if g.number in used else Graph({}, (), (), (), number=n) for n, g in others]
            own = replace(own, subgraphs=kept)
        return replace(own, reduced_precision=self.reduced_precision)

    def __str__(self) -> str:
        if len(self.nodes) == 1:
            return self.describe(self.nodes[0])
        inputs, outputs = (self._listed(numbers) for numbers in (self.inputs, self.outputs))
        return " -> ".join(filter(None, [inputs, f"{len(self.nodes)} nodes", outputs]))

    def describe(self, node: Node) -> str:
        options = "".join(
            f", {name}={value.tolist() if isinstance(value, np.ndarray) else value}"
            for name, value in node.options.items()
            if not isinstance(value, bytes) and getattr(value, "size", 1) <= limits.RANK
        )
        return f"{node.label}({self._listed(node.inputs)}{options}) -> {self._listed(node.outputs)}"

    def _listed(self, numbers: Sequence[int]) -> str:
        return ", ".join(str(self.tensors.get(number, "omitted")) for number in numbers)


def ranges(numbers: Iterable[int], subgraph: int = 0) -> str:
    """Node numbers as people write them: `node 3`, `nodes 0-4, 7`."""
    ordered = sorted(numbers)
    groups = itertools.groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    text = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    where = f"subgraph {subgraph} " if subgraph else ""
    return f"{where}node{'s' * (len(ordered) != 1)} {text}"


def cut(
    tensors: Mapping[int, TensorSpec],
    nodes: Sequence[Node],
    needed: Iterable[int] = (),
    number: int = 0,
) -> Graph:
    """The nodes as a graph. Its outputs are what they do not use themselves, and the `needed`."""
    made = dict.fromkeys(n for node in nodes for n in node.results)
    used = dict.fromkeys(n for node in nodes for n in node.operands)
    inner = [n for node in nodes for n in node.intermediates]
    inner += [n for each in used for n in (tensors[each].blocks or ())[:2] if n >= 0]
    own = {n: tensors[n] for n in (*used, *made, *inner)}
    own.update({n: replace(own[n], constant=False) for n in made})
    given = [n for n in used if n not in made]
    inputs = [n for n in given if own[n].values and not (own[n].constant or own[n].variable)]
    first = own[given[0]] if given else None
    if not inputs and first and first.constant and first.dtype is not None and not first.sparsity:
        # Delegates reject a model that has no input, which says nothing about the node.
        own[given[0]] = replace(first, constant=False)
        inputs = given[:1]
    wanted = set(needed)
    outputs = [n for n in made if n in wanted or n not in used]
    return _with_steady_shapes(Graph(own, nodes, inputs, outputs, number=number))


def _with_steady_shapes(graph: Graph) -> Graph:
    """Without the invokes at which an input has another shape than at the first."""
    steady = range(graph.invokes)
    shapes = [[value.shape for value in graph.tensors[n].values] for n in graph.inputs]
    kept = [k for k in steady if all(own[k : k + 1] in ([], own[:1]) for own in shapes)]
    if len(kept) == len(steady):
        return graph
    specs = {n: spec for n, spec in graph.tensors.items() if len(spec.values) == len(steady)}
    return graph.updated(
        {n: replace(spec, values=tuple(spec.values[k] for k in kept)) for n, spec in specs.items()}
    )
