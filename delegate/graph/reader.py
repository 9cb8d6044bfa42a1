"""Reading a user's `.tflite` file. It is mapped, and no weight is touched."""

import contextlib
import math
import mmap
import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from delegate import limits
from delegate.errors import InputError, Unsupported
from delegate.files import naming
from delegate.graph import options as option_tables
from delegate.graph.flat import Damaged, File, Table
from delegate.graph.graph import Graph, Node, Stored, TensorSpec
from delegate.graph.schema import NEWER, REDUCED_PRECISION, layout, names
from delegate.graph.tensor_reader import encoding

# docs/reference/models.md states these.
MOST_NODES = 20_000
MOST_TENSORS = 100_000
_MEMORY = f"this machine's limit of {limits.MEMORY // limits.MIB:,} MiB"


def read(path: Path, *, with_weights: bool = True) -> Graph:
    """The main subgraph, which holds the others. Raises InputError.

    A compiler may leave anything in the place of the weights that it has taken.
    """
    with _reading(path) as reader:
        reader.checks_weights = with_weights
        return reader.main_graph()


def metadata(path: Path, name: bytes) -> bytes:
    """Empty if the model has none of that name. Raises InputError."""
    with _reading(path) as reader:
        return reader.metadata(name)


def external_buffers(path: Path) -> dict[int, Stored]:
    """By their ids: the weights that are in other files, with those files' names."""
    with _reading(path) as reader:
        return reader.external_buffers()


@contextlib.contextmanager
def _reading(path: Path) -> Iterator["_Reader"]:
    with naming(path):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: cannot read it: it is not a regular file")
        if status.st_size > limits.MEMORY:
            raise InputError(f"{path}: larger than {_MEMORY}")
        with path.open("rb") as file:
            if file.read(8)[4:] != b"TFL3":
                raise InputError(f"{path}: not a TFLite model: it lacks the identifier TFL3")
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        with data:
            # A scratch file has no name of its own, only one under /proc.
            named = path.resolve() if path.resolve().exists() else path
            yield _Reader(File(data), str(named))
    except Damaged as problem:
        raise InputError(f"{path}: the model is truncated or damaged: {problem}") from None
    except Unsupported as problem:
        raise InputError(f"{path}: {problem}") from None


class _Reader:
    checks_weights = True

    def __init__(self, file: File, path: str) -> None:
        self._file, self._path = file, path
        self._model = Table(file, "Model", file.follow(0))
        self._codes = self._model.tables("OperatorCodes", "OperatorCode")
        self._buffers = [self._buffer(table) for table in self._model.tables("Buffers", "Buffer")]

    def main_graph(self) -> Graph:
        # All of them, so that a cut anywhere in the file is noticed.
        tables = self._model.tables("Subgraphs", "SubGraph")
        if (count := sum(table.count("Operators") for table in tables)) > MOST_NODES:
            raise Unsupported(f"{count:,} nodes are over the limit of {MOST_NODES:,}")
        graphs = [self._graph(number, table) for number, table in enumerate(tables)]
        for signature in reversed(self._model.tables("SignatureDefs", "SignatureDef")):
            key, number = _text(signature, "SignatureKey"), signature.scalar("SubgraphIndex")
            if number >= len(graphs):
                raise Damaged(f"the signature {key!r} refers to a subgraph that is not there")
            inputs, outputs = (
                {
                    _text(t, "Name"): t.scalar("TensorIndex")
                    for t in signature.tables(s, "TensorMap")
                }
                for s in ("Inputs", "Outputs")
            )
            key = key or f"subgraph{number}"
            graphs[number] = replace(
                graphs[number], signature_key=key, input_names=inputs, output_names=outputs
            )
        if not graphs or not graphs[0].nodes:
            raise Unsupported("the model has no nodes")
        for graph in graphs:
            check_size(graph)
        pinned, hint = graphs[0].is_pinned, self.metadata(REDUCED_PRECISION)[:64]
        graphs = [replace(g, first_is_pinned=pinned, reduced_precision=hint) for g in graphs]
        graphs = _with_unknown_calls(graphs)
        return replace(graphs[0], subgraphs=graphs[1:])

    def metadata(self, name: bytes) -> bytes:
        for entry in self._model.tables("Metadata", "Metadata"):
            if entry.raw("Name") == name and entry.scalar("Buffer") < len(self._buffers):
                _, start, size, _ = self._buffers[entry.scalar("Buffer")]
                return self._file.data[start : start + size]
        return b""

    def external_buffers(self) -> dict[int, Stored]:
        groups, found = self._model.tables("ExternalBufferGroups", "ExternalBufferGroup"), {}
        for table in self._model.tables("ExternalBuffers", "ExternalBuffer"):
            number, group, *place = map(table.scalar, ("Id", "Group", "Offset", "Length"))
            if group >= len(groups):
                raise Damaged("it refers to a file of weights that it does not name")
            if (packing := _text(table, "Packing")) not in ("", "unpacked"):
                raise Unsupported(f"its weights are packed as {packing!r}, which is not known here")
            found[number] = Stored(_text(groups[group], "Name"), *place)
        return found

    def _outside(self, offset: int, size: int) -> tuple[int, int] | None:
        """A converter may put data after the flatbuffer. An offset of 0 or 1 says it did not."""
        if offset <= 1:
            return None
        self._file.check(offset, size)
        return offset, size

    def _buffer(self, table: Table) -> Stored:
        outside = self._outside(table.scalar("Offset"), table.scalar("Size"))
        return Stored(self._path, *(outside or table.span("Data")))

    def _graph(self, subgraph: int, table: Table) -> Graph:
        if (count := table.count("Tensors")) > MOST_TENSORS:
            raise Unsupported(f"{count:,} tensors are over the limit of {MOST_TENSORS:,}")
        tensors = {n: self._tensor(n, t) for n, t in enumerate(table.tables("Tensors", "Tensor"))}
        nodes = [self._node(n, t) for n, t in enumerate(table.tables("Operators", "Operator"))]
        inputs, outputs = table.integers("Inputs"), table.integers("Outputs")
        named = [*inputs, *outputs, *(n for node in nodes for n in node.intermediates)]
        named += [n for node in nodes for n in (*node.inputs, *node.outputs) if n != -1]
        named += [n for spec in tensors.values() for n in (spec.blocks or ())[:2] if n != -1]
        for number in named:
            if number not in tensors:
                raise Damaged(f"it refers to tensor {number}, and has {len(tensors)}")
        made = {number for node in nodes for number in node.results}
        for number in made:
            if tensors[number].constant:
                raise Damaged(f"a node writes to the constant tensor {number}")
        return Graph(
            tensors,
            nodes,
            [number for number in dict.fromkeys(inputs) if not tensors[number].constant],
            [number for number in dict.fromkeys(outputs) if number in made],
            self._path,
            name=_text(table, "Name"),
            number=subgraph,
            arguments=inputs,
            returns=outputs,
        )

    def _tensor(self, number: int, table: Table) -> TensorSpec:
        shape, code, buffer = table.integers("Shape"), table.scalar("Type"), table.scalar("Buffer")
        if len(shape) > limits.RANK:
            raise Unsupported(f"tensor {number} has rank {len(shape)}; the limit is {limits.RANK}")
        if min(shape, default=0) < 0:
            raise Damaged(f"tensor {number} has the shape {list(shape)}")
        if buffer and buffer >= len(self._buffers):
            raise Damaged(f"tensor {number} refers to a buffer that is not there")
        data = self._buffers[buffer] if buffer and self._buffers[buffer].size else None
        spec = TensorSpec(
            names("TensorType").get(code, f"type{code}").lower(),
            shape,
            values=(data,) if data else (),
            constant=data is not None,
            variable=bool(table.scalar("IsVariable")),
            shape_signature=table.integers("ShapeSignature"),
            name=_text(table, "Name"),
            **encoding(number, table),
        )
        if data and spec.dtype is not None and not (spec.unsupported_reason or spec.sparsity):
            needed = math.prod(shape) * spec.dtype.itemsize
            if data.size != needed and self.checks_weights:
                raise Damaged(f"tensor {number}, {spec}, has {data.size:,} of {needed:,} bytes")
        return spec

    def _node(self, number: int, table: Table) -> Node:
        if (index := table.scalar("OpcodeIndex")) >= len(self._codes):
            raise Damaged(f"node {number} refers to an operator that is not there")
        entry = self._codes[index]
        code = max(entry.scalar("BuiltinCode"), entry.scalar("DeprecatedBuiltinCode"))
        if code < 0:
            raise Damaged(f"node {number} has the operator code {code}")
        options_table, options, why_not = _options(table)
        if table.has_newer_fields:
            why_not = f"the node has fields {NEWER}"
        custom_options = table.raw("CustomOptions")
        large = (table.scalar(f"LargeCustomOptions{part}") for part in ("Offset", "Size"))
        if self._outside(*large):
            why_not = "its custom options are stored outside the flatbuffer"
        if (operator := names("BuiltinOperator").get(code)) is None:
            operator, why_not = f"BUILTIN_{code}", f"its operator is {NEWER}"
        return Node(
            number,
            operator,
            table.integers("Inputs"),
            table.integers("Outputs"),
            options_table,
            options,
            entry.scalar("Version"),
            table.integers("Intermediates"),
            entry.raw("CustomCode") if operator == "CUSTOM" else b"",
            custom_options,
            why_not,
        )


def _with_unknown_calls(graphs: list[Graph]) -> list[Graph]:
    """A node whose options cannot be read may be what calls the subgraphs that no other does."""
    called = {number for graph in graphs for node in graph.nodes for number in node.calls}
    free = [g for g in graphs[1:] if not (g.number in called or g.signature_key or g.is_pinned)]

    def calling(graph: Graph, node: Node) -> Node:
        others = tuple(each.number for each in free if each.number != graph.number)
        return replace(node, may_call=others) if node.unsupported_reason else node

    return [replace(g, nodes=[calling(g, node) for node in g.nodes]) if free else g for g in graphs]


def check_size(graph: Graph) -> None:
    """Raises Unsupported before anything allocates too much."""
    total = 0
    for spec in graph.tensors.values():
        if not spec.constant:
            size = 1 if spec.dtype is None else spec.dtype.itemsize
            limits.check_tensor(spec.shape, size, limits.MODEL_TENSOR_BYTES)
            total += math.prod(spec.shape) * size
    if total > limits.MEMORY:
        raise Unsupported(f"its tensors need {total:,} bytes, over {_MEMORY}")


def _text(table: Table, field: str) -> str:
    return table.raw(field)[:1000].decode(errors="replace")


def _options(node: Table) -> tuple[str | None, dict[str, Any], str]:
    """The table's name, the options that are set, and why they cannot be carried over."""
    union = "BuiltinOptions2" if node.scalar("BuiltinOptions2Type") else "BuiltinOptions"
    if not (code := node.scalar(f"{union}Type")):
        return None, {}, ""
    if (name := names(union).get(code)) is None:
        return None, {}, f"its options are of a kind {NEWER}"
    if (table := node.table(union, name)) is None:
        return None, {}, ""
    options: dict[str, Any] = {}
    for key, (accessor, is_vector) in option_tables.fields(name).items():
        if layout(name)[accessor].format:
            value = table.scalar(accessor)
            if table.has(accessor) or key == "padding":
                options[key] = option_tables.spelled(key, value)
        elif table.has(accessor):
            options[key] = table.array(accessor) if is_vector else table.raw(accessor)
    if np.size(options.get("quant_spec", ())):  # The schema does not say what its bytes mean.
        return name, options, "it has a quant_spec, whose arithmetic this tool does not know"
    return name, options, f"its {name} has fields {NEWER}" * table.has_newer_fields
