"""A copy of a model file in which some nodes are replaced, and all else is as it was.

Offsets point forwards. So a new root goes in front of the original's bytes, and refers to them for
all that does not change, understood or not. No tensor or subgraph changes its number.
"""

import itertools
import mmap
import shutil
import struct
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from delegate.errors import Unsupported
from delegate.graph import flat, writer
from delegate.graph.graph import PINNED, Graph, Node, Stored, TensorSpec
from delegate.graph.replacement import NEW, Replacement
from delegate.graph.schema import layout
from delegate.graph.writer import Placed, Table

# A node's subgraph and number.
Place: TypeAlias = tuple[int, int]

# The original moves by a multiple of this, so that its weights stay aligned.
_ALIGNMENT = 64
_BEYOND_ANY_ROOT = 2**31
_BY_NODE_NUMBER = b"model_control_dependencies"
_TRUE = TensorSpec("bool", (1,), values=(np.array([True]),), constant=True)


class _Step(NamedTuple):
    """A node of the copy, with the numbers that its tensors have there."""

    node: Node
    # The node of the original that it stands for, and that one's table unless it is new.
    origin: int
    old: flat.Table | None


def patch(
    source: Path,
    target: Path,
    changes: Mapping[Place, Replacement],
    outputs: Mapping[int, Mapping[str, int]] = {},
    weights: Mapping[int, Stored] = {},
) -> dict[Place, Place]:
    """For each node of the copy, the node that it stands for. Raises Unsupported.

    `outputs` are new ones for a subgraph, by name. The copy takes in the external `weights`.
    """
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        places, end = {}, len(data)
        for number, stored in weights.items():
            places[number] = end + -end % _ALIGNMENT, stored.size
            end = sum(places[number])
        # The root's offsets depend on its size, but its size does not depend on them.
        size = len(_Root(data, changes, outputs, places, _BEYOND_ANY_ROOT).bytes)
        shift = size + -size % _ALIGNMENT
        root = _Root(data, changes, outputs, places, shift)
        with target.open("wb") as copy:
            copy.write(root.bytes.ljust(shift, b"\0"))
            shutil.copyfileobj(file, copy)
            for number, stored in weights.items():
                copy.seek(shift + places[number][0])
                copy.write(stored.mapped().data)
            for position, format in root.file_offsets() | _zip_offsets(source, data):
                [offset] = struct.unpack_from(format, data, position)
                copy.seek(shift + position)
                copy.write(struct.pack(format, offset + shift))
    return root.origins


class _Root:
    def __init__(
        self,
        data: mmap.mmap,
        changes: Mapping[Place, Replacement],
        outputs: Mapping[int, Mapping[str, int]],
        weights: Mapping[int, tuple[int, int]],
        shift: int,
    ) -> None:
        self.origins: dict[Place, Place] = {}
        self._file, self._changes, self._shift = flat.File(data), changes, shift
        model = flat.Table(self._file, "Model", self._file.follow(0))
        if changes and _BY_NODE_NUMBER in (
            m.raw("Name") for m in model.tables("Metadata", "Metadata")
        ):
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
            if index in outputs:
                numbers = writer.indices(outputs[index])
                self._subgraphs[index] = self._copy("SubGraph", subgraph, Outputs=numbers)
            if weights:
                tensors = [
                    self._with_data(t, weights) for t in subgraph.tables("Tensors", "Tensor")
                ]
                self._subgraphs[index] = self._copy("SubGraph", subgraph, Tensors=tensors)
        lists = {"OperatorCodes": self._codes, "Subgraphs": self._subgraphs}
        for signature in model.tables("SignatureDefs", "SignatureDef") if outputs else ():
            named = outputs.get(signature.scalar("SubgraphIndex"))
            changed = {"Outputs": writer.tensor_maps(named)} if named else {}
            lists.setdefault("SignatureDefs", []).append(
                self._copy("SignatureDef", signature, **changed)
            )
        lists |= {"ExternalBufferGroups": [], "ExternalBuffers": []} if weights else {}
        self.bytes = writer.flatbuffer(self._copy("Model", model, Buffers=self._buffers, **lists))

    def file_offsets(self) -> set[tuple[int, str]]:
        """Where the original counts from the start of the file, to data after its flatbuffer."""
        kinds = ((self._old_buffers, "Offset"), (self._old_nodes, "LargeCustomOptionsOffset"))
        return {(t.place(key), "<Q") for tables, key in kinds for t in tables if t.scalar(key) > 1}

    def _with_data(self, tensor: flat.Table, weights: Mapping[int, tuple[int, int]]) -> Any:
        if not (place := weights.get(tensor.scalar("ExternalBuffer") or -1)):
            return Placed(self._shift + tensor.position)
        self._buffers.append(Table("Buffer", {"Offset": self._shift + place[0], "Size": place[1]}))
        return self._copy("Tensor", tensor, Buffer=len(self._buffers) - 1, ExternalBuffer=0)

    def _placed(self, tables: Sequence[flat.Table]) -> list[Any]:
        return [Placed(self._shift + table.position) for table in tables]

    def _copy(self, name: str, table: flat.Table, **changed: Any) -> Table:
        if table.has_newer_fields:  # There is no telling an offset from a number.
            raise Unsupported(f"its {name} table has fields that are newer than this tool's schema")
        fields: dict[str, Any] = {
            field: table.scalar(field)
            if slot.format
            else Placed(self._shift + self._file.follow(table.place(field)))
            for field, slot in layout(name).items()
            if table.has(field)
        }
        if table.has("LargeCustomOptionsOffset") and table.scalar("LargeCustomOptionsOffset") > 1:
            fields["LargeCustomOptionsOffset"] += self._shift
        return Table(name, fields | changed)

    def _subgraph(self, index: int, subgraph: flat.Table) -> Table | Placed:
        old_nodes = subgraph.tables("Operators", "Operator")
        self._old_nodes += old_nodes
        changes = {node: change for (own, node), change in self._changes.items() if own == index}
        if not changes:
            self.origins |= {(index, n): (index, n) for n in range(len(old_nodes))}
            return Placed(self._shift + subgraph.position)
        graph = next(iter(changes.values())).graph
        tensors = self._placed(subgraph.tables("Tensors", "Tensor"))
        # What a DEQUANTIZE makes of weights may count as a constant, but the file has no such data.
        made = {number for node in graph.nodes for number in node.results}
        constants = {n for n, spec in graph.tensors.items() if spec.constant} - made
        steps: list[_Step] = []
        for node, old in zip(graph.nodes, old_nodes, strict=True):
            if (change := changes.get(node.number)) and not change.pinned:
                steps += self._replaced(change, old, tensors, constants)
            else:
                steps.append(_Step(node, node.number, old))
        pinned = {number for number, change in changes.items() if change.pinned}
        in_place = any(change.in_place for change in changes.values())
        staying = pinned | {node.number for node in graph.nodes if not _can_move(graph, node)}
        nodes: list[Table | Placed] = []

        def add(step: _Step, node: Table | Placed) -> None:
            self.origins[index, len(nodes)] = index, step.origin
            nodes.append(node)

        def call(group: Sequence[_Step], name: str) -> None:
            rest = (step.node for step in steps if step.origin > group[-1].origin)
            needed = {*graph.returns, *graph.outputs, *(n for node in rest for n in node.operands)}
            add(group[0], self._call(index, group, name, tensors, constants, needed))

        for moves, run in itertools.groupby(steps, lambda s: in_place and s.origin not in staying):
            group = list(run)
            if moves:
                call(group, f"subgraph {index} from node {group[0].origin}")
            for step in () if moves else group:
                if step.origin in pinned and not in_place:
                    call([step], f"{PINNED}subgraph {index} node {step.origin}")
                elif step.old and step.origin not in changes:
                    add(step, Placed(self._shift + step.old.position))
                else:
                    add(step, self._written(step, _as_they_are(step.node)))
        name = {"Name": f"{PINNED}{graph.name}".encode()} if in_place else {}
        return self._copy("SubGraph", subgraph, Tensors=tensors, Operators=nodes, **name)

    def _replaced(
        self, change: Replacement, old: flat.Table, tensors: list[Any], constants: set[int]
    ) -> list[_Step]:
        places = {n: n for node in change.nodes for n in (*node.inputs, *node.outputs)}
        for number, spec in change.tensors.items():
            if number in change.graph.tensors:
                tensors[number] = self._tensor(spec, spec.name)
            else:
                places[number] = self._add(spec, tensors)
            if spec.constant:
                constants.add(places.get(number, number))
        steps = []
        for node in change.nodes:
            inputs, outputs = (tuple(places[n] for n in own) for own in (node.inputs, node.outputs))
            placed = replace(node, inputs=inputs, outputs=outputs)
            steps.append(_Step(placed, change.node.number, None if node.number == NEW else old))
        return steps

    def _call(
        self,
        caller: int,
        steps: Sequence[_Step],
        name: str,
        tensors: list[Any],
        constants: set[int],
        needed: set[int],
    ) -> Table:
        """An IF that always calls a new subgraph, which holds these nodes and their constants."""
        index, nodes = len(self._subgraphs), [step.node for step in steps]
        used = dict.fromkeys(n for node in nodes for n in node.operands)
        made = dict.fromkeys(n for node in nodes for n in node.results)
        own = {**used, **made, **{n: None for node in nodes for n in node.intermediates}}
        places = {-1: -1} | {number: position for position, number in enumerate(own)}
        fed = [n for n in used if n not in made and n not in constants]
        results = tuple(n for n in made if n in needed or n not in used)
        fields = {
            "Tensors": [tensors[number] for number in own],
            "Inputs": writer.references(fed, places),
            "Outputs": writer.references(results, places),
            "Operators": [self._written(step, places) for step in steps],
            "Name": name.encode(),
        }
        self._subgraphs.append(Table("SubGraph", fields))
        self.origins |= {(index, n): (caller, step.origin) for n, step in enumerate(steps)}
        branches = {"then_subgraph_index": index, "else_subgraph_index": index}
        call = Node(NEW, "IF", (self._add(_TRUE, tensors), *fed), results, "IfOptions", branches)
        return self._new_node(call, _as_they_are(call))

    def _written(self, step: _Step, places: Mapping[int, int]) -> Table:
        if not step.old:
            return self._new_node(step.node, places)
        lists = {"Inputs": step.node.inputs, "Outputs": step.node.outputs}
        lists |= {"Intermediates": step.node.intermediates} if step.node.intermediates else {}
        fields = {name: writer.references(numbers, places) for name, numbers in lists.items()}
        return self._copy("Operator", step.old, **fields)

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


def _as_they_are(node: Node) -> dict[int, int]:
    return {number: number for number in (*node.inputs, *node.outputs, *node.intermediates)}


def _can_move(graph: Graph, node: Node) -> bool:
    """A called subgraph loses its variables, and blockwise weights refer to tensors by number."""
    specs = [graph.tensors[number] for number in (*node.operands, *node.results)]
    is_tied = any(spec.variable or spec.blocks or spec.element == "resource" for spec in specs)
    return bool(node.results) and not (is_tied or node.calls)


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
