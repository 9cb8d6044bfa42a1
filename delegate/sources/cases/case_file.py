"""Case files as a source of jobs."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np

from delegate import limits
from delegate.case import TYPE_NAMES, Array, Case, Quantisation, Storage, Tensor, Tolerance
from delegate.check.test import Test
from delegate.engine.make import options_table
from delegate.engine.run.job import Job, given, refusal
from delegate.engine.shrink.search import naming_culprits
from delegate.errors import InputError, Unsupported
from delegate.graph import options as option_tables
from delegate.graph.case_graph import GRAPH, Step
from delegate.graph.schema import enum
from delegate.operators import onnx_mappings, registry
from delegate.sources.cases import case_graphs, intake
from delegate.sources.cases.case_format import (
    AttributeEntry,
    CaseEntry,
    NodeEntry,
    SuiteEntry,
    TensorEntry,
)
from delegate.sources.cases.case_text import read_cases
from delegate.sources.naming import Ids

TFLITE_DOMAIN = "tflite"
# ONNX Runtime Web's test runner takes its newest opset for a file that names none.
_DEFAULT_OPSET = 21
# Types that ONNX has and that no model of ours can hold.
_FOREIGN_TYPES = ("int4", "uint4", "string", "bfloat16")
_CHANGE_TYPE = ("CAST", "DEQUANTIZE", "QUANTIZE")


def jobs(path: Path, label: str, origin: tuple[str, ...]) -> Iterator[Job]:
    """`label` stands for the file in ids."""
    ids = Ids()
    try:
        for place, suite, number, entry in read_cases(path):
            if suite.nodes:
                operator, recipe = GRAPH, _graph(suite, entry, place)
            else:
                operator, recipe = intake.admit(
                    lambda: _case(suite, entry, place),  # noqa: B023
                    intake.lowered_name(suite.operator.strip()),
                )
            suite_name, name = suite.name or suite.operator, entry.name or f"case {number + 1}"
            case_id = f"{label}/{ids.next(suite_name, name)}"
            job = Job(case_id, suite_name, name, operator, recipe, origin)
            yield naming_culprits(job) if suite.nodes else job
    except MemoryError:
        raise InputError(f"{path}: too large for this machine's memory; split it") from None


def _case(suite: SuiteEntry, entry: CaseEntry, place: str) -> Case:
    inputs = _tensors(entry.inputs, f"{place}.inputs")
    outputs = _tensors(entry.outputs or [], f"{place}.outputs")
    for tensor in (*entry.inputs, *(entry.outputs or [])):
        if tensor.data is not None and tensor.type.lower() in _FOREIGN_TYPES:
            raise Unsupported(f"tensors of type {tensor.type.lower()} are not supported")
    expected = [tensor for tensor in outputs if tensor is not None]
    attributes = _attributes(suite.attributes, f"{place}: its suite")
    name = suite.operator.strip()
    domain, version = (
        (suite.opset.domain.lower(), suite.opset.version) if suite.opset else ("", None)
    )
    if domain == TFLITE_DOMAIN or (suite.opset is None and _means_tflite(name, entry)):
        table = suite.optionsTable if suite.opset else None
        case = Case(
            name.upper(), inputs, expected, attributes, version=version, options_table=table
        )
        _check_attributes(case, place)
        if _lacks_values(entry):
            case = replace(case, outputs=_stand_ins(case, entry, place), from_reference=True)
    else:
        opset = version or _DEFAULT_OPSET
        advice = 'use TFLite\'s name for it, with "opset": {"domain": "tflite"}'
        if entry.outputs is None:
            raise InputError(f"{place}.outputs is missing; to have them computed, {advice}")
        if _is_extended(entry):
            raise Unsupported(
                f"{name} is read as ONNX's, whose tensors have no quantisation, constant, variable "
                f"or the like; {advice}"
            )
        case = intake.lower(name, inputs, expected, attributes, opset=opset, domain=domain)
    intermediates = _tensors(entry.intermediates, f"{place}.intermediates")
    case = replace(case, intermediates=[tensor for tensor in intermediates if tensor])
    if entry.tolerance:
        return replace(
            case, tolerance=Tolerance(entry.tolerance.absolute, entry.tolerance.relative)
        )
    return case


def _check_attributes(case: Case, place: str) -> None:
    """TFLite's schema lists them all, so any other is a slip, and must not pass as unsupported."""
    if case.operator not in enum("BuiltinOperator"):
        return
    options = {name: option_tables.spelled(name, value) for name, value in case.options.items()}
    try:
        option_tables.stored(case.operator, options_table(case), options)
    except Unsupported as error:
        raise InputError(f"{place}: {error.args[0]}") from None


def _lacks_values(entry: CaseEntry) -> bool:
    return entry.outputs is None or {output.data is None for output in entry.outputs} == {True}


def _stand_ins(case: Case, entry: CaseEntry, place: str) -> list[Tensor]:
    """Outputs that give only a type, a quantisation and perhaps a shape."""
    known = registry().get(case.operator)
    if entry.outputs is None:
        data = known and case.input(known.data_operand)
        if not data or data.quantisation or case.operator in _CHANGE_TYPE:
            raise InputError(
                f"{place}.outputs is missing; this case needs the type of each, "
                f"{'and any quantisation' if known else 'its dims and any quantisation'}"
            )
        return [Tensor(data.data)]
    tensors = []
    for number, output in enumerate(entry.outputs):
        if output.dims is None and not known:
            raise InputError(f"{place}.outputs[{number}]: dims is missing")
        try:
            form = _tensor(replace(output, data=[], dims=[0], second=None))
        except ValueError as error:
            raise InputError(f"{place}.outputs[{number}]: {error}") from None
        if form is None:
            raise Unsupported(f"tensors of type {output.type.lower()} are not supported")
        limits.check_tensor(output.dims or [], form.data.itemsize)
        tensors.append(replace(form, data=np.zeros(output.dims or [], form.data.dtype)))
    return tensors


def _graph(suite: SuiteEntry, entry: CaseEntry, place: str) -> Callable[[], Case | Test]:
    if suite.operator.strip().lower() != GRAPH:
        raise InputError(f'{place}: a suite with nodes has "operator": "{GRAPH}"')
    if suite.attributes or suite.optionsTable or entry.tolerance or entry.intermediates:
        raise InputError(
            f"{place}: a graph takes attributes only in its nodes, "
            "and no optionsTable, tolerance or intermediates"
        )
    if suite.opset and (suite.opset.domain.lower(), suite.opset.version) != (TFLITE_DOMAIN, None):
        raise InputError(
            f"{place}: a graph's nodes are TFLite's operators, in their usual versions"
        )
    steps = [_step(node, f"{place}: nodes[{n}]") for n, node in enumerate(suite.nodes)]
    inputs = _named(entry.inputs, f"{place}.inputs")
    outputs = _named(entry.outputs or [], f"{place}.outputs")
    try:
        return given(case_graphs.test_of(steps, inputs, outputs, place))
    except Unsupported as reason:
        return refusal(reason)


def _step(node: NodeEntry, place: str) -> Step:
    forms = [TensorEntry([], o.type, [0], o.name, o.quantisation) for o in node.outputs]
    outputs = _named(forms, f"{place}.outputs")
    options = _attributes(node.attributes, f"{place}: it")
    case = Case(
        node.operator.strip().upper(), [None] * len(node.inputs), [*outputs.values()], options
    )
    _check_attributes(case, place)
    return Step(case, tuple(name or "" for name in node.inputs), tuple(outputs))


def _named(entries: Sequence[TensorEntry], place: str) -> dict[str, Tensor]:
    named: dict[str, Tensor] = {}
    for number, (entry, tensor) in enumerate(zip(entries, _tensors(entries, place), strict=True)):
        if not entry.name or entry.name in named:
            raise InputError(f"{place}[{number}]: in a graph, it needs a name of its own")
        if tensor is None or tensor.same_as is not None:
            raise InputError(f"{place}[{number}]: in a graph, it needs data of a TFLite type")
        named[entry.name] = tensor
    return named


def _attributes(entries: list[AttributeEntry], subject: str) -> dict[str, Any]:
    attributes = {attribute.name.lower(): attribute.data for attribute in entries}
    if len(attributes) < len(entries):
        raise InputError(f"{subject} gives an attribute twice")
    return attributes


def _is_extended(entry: CaseEntry) -> bool:
    """Whether it has any of the keys that ONNX Runtime Web's format lacks."""
    return bool(entry.intermediates) or any(
        vars(tensor) != vars(TensorEntry(tensor.data, tensor.type, tensor.dims, tensor.name))
        for tensor in (*entry.inputs, *(entry.outputs or []))
    )


def _means_tflite(name: str, entry: CaseEntry) -> bool:
    """Letter case alone never decides whose operator a name is."""
    if name.upper() not in registry():
        return False
    mappings = onnx_mappings(name)
    if not mappings or _is_extended(entry) or _lacks_values(entry):
        return True
    if name.isupper() and any(mapping.clashes for _, mapping in mappings):
        raise Unsupported(
            f"ONNX and TFLite both have {name}, with different meanings; say which with "
            '"opset": {"domain": "tflite"} or "opset": {"domain": ""}'
        )
    return False


def _tensors(entries: Sequence[TensorEntry], place: str) -> list[Tensor | None]:
    tensors = []
    for number, entry in enumerate(entries):
        try:
            tensors.append(_tensor(entry))
        except (ValueError, Unsupported) as error:
            raise InputError(f"{place}[{number}]: {error}") from None
    return tensors


def _tensor(entry: TensorEntry) -> Tensor | None:
    type = entry.type.lower()
    if type not in (*TYPE_NAMES.values(), *_FOREIGN_TYPES):
        raise ValueError(
            f"unknown type {entry.type!r}; use one of {', '.join(TYPE_NAMES.values())}"
        )
    if entry.data is None or type in _FOREIGN_TYPES:
        return None
    if entry.dims is None:
        raise ValueError("dims is missing")
    storage, storages = entry.storage.lower(), get_args(Storage)
    if storage not in storages:
        raise ValueError(f"unknown storage {entry.storage!r}; use one of {', '.join(storages)}")
    quantisation = None
    if written := entry.quantisation:
        scale = tuple(written.scale) if isinstance(written.scale, list) else written.scale
        point = (
            tuple(written.zeroPoint) if isinstance(written.zeroPoint, list) else written.zeroPoint
        )
        quantisation = Quantisation(scale, point, written.axis)
    return Tensor(
        _array(entry.data, entry.dims, np.dtype(type)),
        quantisation,
        constant=bool(entry.constant),
        variable=entry.variable,
        second=None if entry.second is None else _array(entry.second, entry.dims, np.dtype(type)),
        storage=cast(Storage, storage),
        same_as=entry.sameAs,
    )


def _array(values: list[Any], dims: list[int], dtype: np.dtype[Any]) -> Array:
    if len(dims) <= limits.RANK and len(values) != math.prod(dims):
        raise ValueError(f"{len(values)} values do not fill dims {dims} ({math.prod(dims)} needed)")
    limits.check_tensor(dims, dtype.itemsize)
    if not set(map(type, values)) <= {int, float, bool}:
        values = [_number(value, position, dtype) for position, value in enumerate(values)]
    if dtype.kind in "iu":
        for position, value in enumerate(values):
            if isinstance(value, float) and not value.is_integer():
                raise ValueError(f"data[{position}] is {value}, which is no {dtype}")
        # They wrap, as in the typed arrays that these files were written for.
        unsigned = [int(value) % 2 ** (8 * dtype.itemsize) for value in values]
        return np.array(unsigned, f"u{dtype.itemsize}").view(dtype).reshape(dims)
    try:
        with np.errstate(over="ignore"):
            return np.array(values, dtype).reshape(dims)
    except OverflowError:
        raise ValueError(f"a value is too large for {dtype}") from None


def _number(value: Any, position: int, dtype: np.dtype[Any]) -> Any:
    """Strict JSON has to quote NaN, infinities, complex numbers and 64-bit integers."""
    if isinstance(value, (int, float)):
        return value
    try:
        if isinstance(value, str):
            return {"c": complex, "f": float}.get(dtype.kind, int)(value)
    except ValueError:
        pass
    raise ValueError(f"data[{position}] is {repr(value)[:40]}, which is no {dtype}")
