"""A copy of a model file in which some nodes are replaced, and all else is as it was.

Offsets point forwards. So a new root goes in front of the original's bytes, and refers to them for
all that does not change, understood or not. No tensor or subgraph changes its number.
"""

import mmap
import struct
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from delegate.errors import Unsupported
from delegate.graph import flat, writer
from delegate.graph.graph import PINNED, Node, TensorSpec
from delegate.graph.replacement import NEW, Replacement
from delegate.graph.writer import Placed, Table

# A node's subgraph and number.
Place: TypeAlias = tuple[int, int]

# The original moves by a multiple of this, so that its weights stay aligned.
_ALIGNMENT = 64
_BEYOND_ANY_ROOT = 2**31
_BY_NODE_NUMBER = b"model_control_dependencies"
_TRUE = TensorSpec("bool", (1,), values=(np.array([True]),), constant=True)


def patch(source: Path, target: Path, changes: Mapping[Place, Replacement]) -> dict[Place, Place]:
    """For each node of the copy, the node that it stands for. Raises Unsupported."""
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        # The root's offsets depend on its size, but its size does not depend on them.
        size = len(_Root(data, changes, _BEYOND_ANY_ROOT).bytes)
        shift = size + -size % _ALIGNMENT
        root = _Root(data, changes, shift)
        with target.open("wb") as copy:
            copy.write(root.bytes.ljust(shift, b"\0"))
            copy.write(data)
            for position, format in root.file_offsets() | _zip_offsets(source, data):
                [offset] = struct.unpack_from(format, data, position)
                copy.seek(shift + position)
                copy.write(struct.pack(format, offset + shift))
    return root.origins


class _Root:
    def __init__(self, data: mmap.mmap, changes: Mapping[Place, Replacement], shift: int) -> None:
        self.origins: dict[Place, Place] = {}
        self._file, self._changes, self._shift = flat.File(data), changes, shift
        model = flat.Table(self._file, "Model", self._file.follow(0))
        if any(m.raw("Name") == _BY_NODE_NUMBER for m in model.tables("Metadata", "Metadata")):
            raise Unsupported("its metadata orders nodes by their numbers, which an edit changes")
        self._old_buffers = model.tables("Buffers", "Buffer")
        self._old_nodes: list[flat.Table] = []
        # Buffer 0 must be there, and empty.
        self._buffers = self._placed(self._old_buffers) or [Table("Buffer", {})]
        self._codes = self._placed(model.tables("OperatorCodes", "OperatorCode"))
        self._new_codes: dict[tuple[str, int], int] = {}
        subgraphs = model.tables("Subgraphs", "SubGraph")
        self._subgraphs = self._placed(subgraphs)
        for index, subgraph in enumerate(subgraphs):
            self._subgraphs[index] = self._subgraph(index, subgraph)
        lists = {"OperatorCodes": self._codes, "Subgraphs": self._subgraphs}
        self.bytes = writer.flatbuffer(self._copy("Model", model, Buffers=self._buffers, **lists))

    def file_offsets(self) -> set[tuple[int, str]]:
        """Where the original counts from the start of the file, to data after its flatbuffer."""
        kinds = ((self._old_buffers, "Offset"), (self._old_nodes, "LargeCustomOptionsOffset"))
        return {(t.place(key), "<Q") for tables, key in kinds for t in tables if t.scalar(key) > 1}

    def _placed(self, tables: Sequence[flat.Table]) -> list[Any]:
        return [Placed(self._shift + table.position) for table in tables]

    def _copy(self, name: str, table: flat.Table, **changed: Any) -> Table:
        if table.has_newer_fields:  # There is no telling an offset from a number.
            raise Unsupported(f"its {name} table has fields that are newer than this tool's schema")
        fields: dict[str, Any] = {
            field: table.scalar(field)
            if slot.format
            else Placed(self._shift + self._file.follow(table.place(field)))
            for field, slot in flat.layout(name).items()
            if table.has(field)
        }
        if table.has("LargeCustomOptionsOffset") and table.scalar("LargeCustomOptionsOffset") > 1:
            fields["LargeCustomOptionsOffset"] += self._shift
        return Table(name, fields | changed)

    def _subgraph(self, index: int, subgraph: flat.Table) -> Table | Placed:
        old_nodes = subgraph.tables("Operators", "Operator")
        self._old_nodes += old_nodes
        tensors = self._placed(subgraph.tables("Tensors", "Tensor"))
        nodes: list[Table | Placed] = []
        for number, old in enumerate(old_nodes):
            if not (change := self._changes.get((index, number))):
                written = self._placed([old])
            elif change.pinned:
                written = [self._pinned((index, number), change, old, tensors)]
            else:
                written = self._replaced(change, old, tensors)
            for node in written:
                self.origins[index, len(nodes)] = index, number
                nodes.append(node)
        if any(changed == index for changed, _ in self._changes):
            return self._copy("SubGraph", subgraph, Tensors=tensors, Operators=nodes)
        return Placed(self._shift + subgraph.position)

    def _replaced(self, change: Replacement, old: flat.Table, tensors: list[Any]) -> list[Table]:
        places = {n: n for node in change.nodes for n in (*node.inputs, *node.outputs)}
        for number, spec in change.tensors.items():
            if number in change.graph.tensors:
                tensors[number] = self._tensor(spec, spec.name)
            else:
                places[number] = self._add(spec, tensors)
        return [
            self._new_node(node, places) if node.number == NEW else self._moved(old, node, places)
            for node in change.nodes
        ]

    def _pinned(
        self, place: Place, change: Replacement, old: flat.Table, tensors: list[Any]
    ) -> Table:
        """An IF that always calls a new subgraph, which holds the node and its constants."""
        node, index = change.node, len(self._subgraphs)
        own = list(dict.fromkeys([*node.operands, *node.results, *node.intermediates]))
        places = {-1: -1} | {number: position for position, number in enumerate(own)}
        # What a DEQUANTIZE makes of weights may count as a constant, but the file has no such data.
        made = {number for other in change.graph.nodes for number in other.results}
        fed = [n for n in dict.fromkeys(node.operands) if n in made or not change.spec(n).constant]
        inner = {"Intermediates": writer.references(node.intermediates, places)}
        fields = {
            "Tensors": [tensors[number] for number in own],
            "Inputs": writer.references(fed, places),
            "Outputs": writer.references(node.results, places),
            "Operators": [self._moved(old, node, places, **(inner if node.intermediates else {}))],
            "Name": f"{PINNED}subgraph {place[0]} node {place[1]} on the CPU".encode(),
        }
        self._subgraphs.append(Table("SubGraph", fields))
        self.origins[index, 0] = place
        branches = {"then_subgraph_index": index, "else_subgraph_index": index}
        operands = (self._add(_TRUE, tensors), *fed)
        call = Node(NEW, "IF", operands, tuple(node.results), "IfOptions", branches)
        return self._new_node(call, {number: number for number in (*operands, *node.results)})

    def _moved(self, old: flat.Table, node: Node, places: Mapping[int, int], **more: Any) -> Table:
        inputs, outputs = (writer.references(each, places) for each in (node.inputs, node.outputs))
        return self._copy("Operator", old, Inputs=inputs, Outputs=outputs, **more)

    def _new_node(self, node: Node, places: Mapping[int, int]) -> Table:
        code = self._new_codes.setdefault((node.operator, node.version), len(self._codes))
        if code == len(self._codes):
            self._codes.append(writer.operator_code(node))
        return writer.operator(code, node, places)

    def _add(self, spec: TensorSpec, tensors: list[Any]) -> int:
        tensors.append(self._tensor(spec, f"repair/{len(tensors)}"))
        return len(tensors) - 1

    def _tensor(self, spec: TensorSpec, name: str) -> Table:
        return Table(
            "Tensor",
            {**writer.tensor(0, spec, {0: 0}, self._buffers).fields, "Name": name.encode()},
        )


def _zip_offsets(source: Path, data: mmap.mmap) -> set[tuple[int, str]]:
    """Where an appended zip counts from the start of the file, as TFLite's metadata writer's does.

    Not every reader of zips makes up for bytes that were put in front.
    """
    try:
        with zipfile.ZipFile(source) as archive:
            entry, count = archive.start_dir, len(archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
        return set()
    directory_offset = data.rfind(b"PK\5\6") + 16
    if data[directory_offset : directory_offset + 4] != struct.pack("<I", entry):
        return set()
    found = {(directory_offset, "<I")}
    for _ in range(count):
        found.add((entry + 42, "<I"))
        entry += 46 + sum(struct.unpack_from("<3H", data, entry + 28))
    return found
