"""The one builder of single-op models.

The flatbuffers library takes longer to write a model than Arm NN takes to run it. So it writes
only a skeleton, which is cached: every table, with the shapes, scales and constants left out.
Flatbuffer offsets point forwards, so those vectors are then appended and linked in.
"""

import functools
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import flatbuffers
import numpy as np

from delegate.case import TYPE_NAMES, Case, Quantisation, Shape
from delegate.errors import Unsupported
from delegate.graph import options as option_tables
from delegate.graph.schema import ALIGNMENT, VERSION, bindings, enum

_OFFSET = struct.Struct("<I")


class _Slot(NamedTuple):
    """What the skeleton knows of a tensor."""

    dtype: np.dtype[Any]
    quantised_axis: int | None
    constant: bool
    variable: bool


class _Options:
    """Options as a cache key. Their text tells 1 from 1.0, and exists for arrays too."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values
        self._key = [
            (name, value.tobytes() if isinstance(value, np.ndarray) else repr(value))
            for name, value in sorted(values.items())
        ]

    def __hash__(self) -> int:
        return hash(tuple(self._key))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Options) and self._key == other._key


def build(case: Case, *, options_table: str | None, version: int) -> bytes:
    """The model of a case. Its tensors are the operands that are present, then the outputs."""
    operands = case.operands
    slots = [
        (t.data.dtype, t.quantisation and t.quantisation.axis, t.constant, t.variable)
        for t in operands
    ]
    slots += [
        (t.data.dtype, t.quantisation and t.quantisation.axis, False, False) for t in case.outputs
    ]
    present = tuple([tensor is not None for tensor in case.inputs])
    skeleton, links = _skeleton(
        case.operator, version, options_table, _Options(case.options), present, tuple(slots)
    )
    tensors = (*operands, *case.outputs)
    vectors = []
    for tensor, (shape, scale, zero_point, data) in zip(tensors, links, strict=True):
        vectors.append((shape, _shape_vector(tensor.data.shape)))
        if tensor.quantisation:
            scales, zero_points = _quantisation_vectors(tensor.quantisation)
            vectors += (scale, scales), (zero_point, zero_points)
        if data:
            vectors.append((data, _vector(tensor.data.nbytes, tensor.data.tobytes())))
    model = bytearray(skeleton)
    for link, vector in vectors:
        _OFFSET.pack_into(model, link, len(model) - link)
        model += vector
    return bytes(model)


def _vector(count: int, elements: bytes) -> bytes:
    return _OFFSET.pack(count) + _padded(elements)


def _padded(data: bytes) -> bytes:
    """So that the elements of a vector that follows are aligned, if `data` is."""
    return data + bytes(-(len(data) + _OFFSET.size) % ALIGNMENT)


@functools.lru_cache(maxsize=1024)
def _shape_vector(shape: Shape) -> bytes:
    return _vector(len(shape), struct.pack(f"<{len(shape)}i", *shape))


def _quantisation_vectors(quantisation: Quantisation) -> tuple[bytes, bytes]:
    scales, zero_points, _ = quantisation
    if not isinstance(scales, tuple):
        scales = (scales,)
    if not isinstance(zero_points, tuple):
        zero_points = (zero_points,) * len(scales)
    return (
        _vector(len(scales), struct.pack(f"<{len(scales)}f", *scales)),
        _vector(len(zero_points), struct.pack(f"<{len(zero_points)}q", *zero_points)),
    )


@functools.lru_cache(maxsize=4096)
def _skeleton(
    operator: str,
    version: int,
    options_table: str | None,
    options: _Options,
    present: tuple[bool, ...],
    slots: tuple[tuple[np.dtype[Any], int | None, bool, bool], ...],
) -> tuple[bytes, list[tuple[int, ...]]]:
    """The tables, and for each tensor where the offsets of its four vectors are (0: none)."""
    writer = _SkeletonWriter()
    tensors = [writer.tensor(index, _Slot(*slot)) for index, slot in enumerate(slots)]
    operands = range(sum(present))
    outputs = range(len(operands), len(slots))
    numbers = iter(operands)
    node_inputs = [next(numbers) if is_present else -1 for is_present in present]
    fed = [index for index in operands if not any(slots[index][2:])]
    node = writer.table(
        "Operator",
        Inputs=writer.integers(node_inputs),
        Outputs=writer.integers(outputs),
        **writer.options(operator, options_table, options.values),
    )
    subgraph = writer.table(
        "SubGraph",
        Tensors=writer.tables(tensors),
        Inputs=writer.integers(fed),
        Outputs=writer.integers(outputs),
        Operators=writer.tables([node]),
    )
    return writer.finish(writer.operator_code(operator, version), subgraph)


class _SkeletonWriter:
    def __init__(self) -> None:
        self._builder = flatbuffers.Builder(1024)
        self._placeholder = self.integers([])
        self._buffers = [self.table("Buffer")]  # Buffer 0 is empty by convention.
        self._links: list[tuple[int, ...]] = []
        # Each field of the last table, as a distance from the end: flatbuffers grow backwards.
        self._written: dict[str, int] = {}

    def table(self, name: str, **fields: int) -> int:
        module = bindings(name)
        getattr(module, f"{name}Start")(self._builder)
        for field, value in fields.items():
            getattr(module, f"{name}Add{field}")(self._builder, value)
            self._written[field] = self._builder.Offset()
        return int(getattr(module, f"{name}End")(self._builder))

    def integers(self, values: Sequence[int]) -> int:
        return int(self._builder.CreateNumpyVector(np.array(values, np.int32)))

    def tables(self, offsets: Sequence[int]) -> int:
        self._builder.StartVector(_OFFSET.size, len(offsets), _OFFSET.size)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return int(self._builder.EndVector())

    def tensor(self, index: int, slot: _Slot) -> int:
        if slot.dtype not in TYPE_NAMES:
            raise Unsupported(f"TFLite has no tensors of type {slot.dtype}")
        self._written.clear()
        optional = {}
        if slot.quantised_axis is not None:
            optional["Quantization"] = self.table(
                "QuantizationParameters",
                Scale=self._placeholder,
                ZeroPoint=self._placeholder,
                QuantizedDimension=slot.quantised_axis,
            )
        if slot.constant:
            optional["Buffer"] = len(self._buffers)
            self._buffers.append(self.table("Buffer", Data=self._placeholder))
        tensor = self.table(
            "Tensor",
            Name=self._builder.CreateString(f"t{index}"),
            Shape=self._placeholder,
            **optional,
            Type=enum("TensorType")[TYPE_NAMES[slot.dtype].upper()],
            IsVariable=slot.variable,
            HasRank=True,
        )
        vectors = ("Shape", "Scale", "ZeroPoint", "Data")
        self._links.append(tuple(self._written.get(vector, 0) for vector in vectors))
        return tensor

    def options(
        self, operator: str, table: str | None, values: Mapping[str, Any]
    ) -> dict[str, int]:
        """The fields of the node that carry its options."""
        if table is None:
            if values:
                raise Unsupported(f"unknown attribute {next(iter(values))!r}; {operator} has none")
            return {}
        union = option_tables.union_of(table)
        offset = option_tables.write(self._builder, table, values)
        return {union: offset, f"{union}Type": enum(union)[table]}

    def operator_code(self, operator: str, version: int) -> int:
        codes = enum("BuiltinOperator")
        if operator not in codes:
            raise Unsupported(f"TFLite has no operator {operator!r}")
        return self.table(
            "OperatorCode",
            BuiltinCode=codes[operator],
            Version=version,
            DeprecatedBuiltinCode=min(codes[operator], codes["PLACEHOLDER_FOR_GREATER_OP_CODES"]),
        )

    def finish(self, operator_code: int, subgraph: int) -> tuple[bytes, list[tuple[int, ...]]]:
        model = self.table(
            "Model",
            Version=VERSION,
            OperatorCodes=self.tables([operator_code]),
            Subgraphs=self.tables([subgraph]),
            Buffers=self.tables(self._buffers),
        )
        self._builder.Finish(model, file_identifier=b"TFL3")
        skeleton = bytes(self._builder.Output())
        links = [tuple(end and len(skeleton) - end for end in ends) for ends in self._links]
        return _padded(skeleton), links
