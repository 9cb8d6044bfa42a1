"""ONNX's backend node tests as a source of jobs: a model with `test_data_set_*` folders beside it.

This is the only module that needs the `onnx` package.
"""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto

from delegate import limits
from delegate.case import TYPE_NAMES, Array, Case, Tensor
from delegate.engine.run.job import Job
from delegate.errors import InputError, Unsupported
from delegate.files import naming
from delegate.sources.cases import intake
from delegate.sources.naming import Ids

# Stands for the operator of a model that is not one node.
_GRAPH = "graph"
_DEFAULT_DOMAINS = ("", "ai.onnx")
_TYPES = {onnx.helper.np_dtype_to_tensor_dtype(dtype) for dtype in TYPE_NAMES}
_PLAIN_ATTRIBUTES = (
    *(AttributeProto.INT, AttributeProto.INTS),
    *(AttributeProto.FLOAT, AttributeProto.FLOATS),
)

Message = TypeVar("Message", ModelProto, TensorProto)


def jobs(path: Path, label: str, origin: tuple[str, ...]) -> Iterator[Job]:
    """A job for each data set of the model at `path`. `label` stands for its folder in ids."""
    model = _read(path, ModelProto())
    if not model.HasField("graph"):
        raise InputError(f"{path}: not an ONNX model: it has no graph")
    data_sets = _numbered(path.parent, r"test_data_set_(\d+)")
    if not data_sets:
        raise InputError(f"{path}: no test_data_set_0 folder of inputs and outputs lies beside it")
    nodes, ids = model.graph.node, Ids()
    fallback = intake.lowered_name(str(nodes[0].op_type)) if len(nodes) == 1 else _GRAPH
    suite = path.parent.resolve().name
    for _, folder in data_sets:
        operator, recipe = intake.admit(functools.partial(_case, model, path, folder), fallback)
        yield Job(f"{label}/{ids.next(folder.name)}", suite, folder.name, operator, recipe, origin)


def _numbered(folder: Path, pattern: str) -> list[tuple[int, Path]]:
    with naming(folder):
        matches = [(re.fullmatch(pattern, path.name, re.I), path) for path in folder.iterdir()]
    return sorted((int(match[1]), path) for match, path in matches if match)


def _read(path: Path, message: Message) -> Message:
    with naming(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: cannot read it: it is not a file")
        if path.stat().st_size > limits.FILE_BYTES:
            limit = limits.FILE_BYTES // limits.MIB
            raise InputError(f"{path}: larger than the limit of {limit} MiB")
        try:
            message.ParseFromString(path.read_bytes())
        except (DecodeError, UnicodeDecodeError):
            kind = "model" if isinstance(message, ModelProto) else "tensor"
            raise InputError(f"{path}: not an ONNX {kind}, or a damaged one") from None
    return message


def _case(model: ModelProto, path: Path, data_set: Path) -> Case:
    graph = model.graph
    if len(graph.node) != 1:
        raise Unsupported(f"the model has {len(graph.node)} nodes, and a case is one node")
    if graph.sparse_initializer:
        raise Unsupported("sparse initializers are not supported")
    for value in (*graph.input, *graph.output):
        if (kind := value.type.WhichOneof("value")) not in ("tensor_type", None):
            raise Unsupported(f"TFLite has no {kind.removesuffix('_type')} values")
    node = graph.node[0]
    known = {
        tensor.name: Tensor(_array(tensor, path), constant=True) for tensor in graph.initializer
    }
    # An input that also has an initializer is fed only by a file that names it.
    declared = [value.name for value in graph.input]
    known |= _tensors(data_set, "input", [name for name in declared if name not in known], declared)
    results = [value.name for value in graph.output]
    expected = _tensors(data_set, "output", results, results)
    for name in filter(None, node.input):
        if name not in known:
            raise InputError(f"{path}: nothing provides the node's input {name!r}")
    outputs = list(node.output)
    while outputs and not outputs[-1]:
        outputs.pop()
    if not expected.keys() >= set(outputs):
        raise Unsupported("an output of the node is no output of the model, so nothing checks it")
    return intake.lower(
        str(node.op_type),
        [known[name] if name else None for name in node.input],
        [expected[name] for name in outputs],
        {str(entry.name).lower(): _attribute(entry, path) for entry in node.attribute},
        opset=_opset(model, node, path),
        domain=str(node.domain),
    )


def _opset(model: ModelProto, node: NodeProto, path: Path) -> int:
    domains = _DEFAULT_DOMAINS if node.domain in _DEFAULT_DOMAINS else (node.domain,)
    for entry in model.opset_import:
        if entry.domain in domains:
            return int(entry.version)
    raise InputError(f"{path}: it imports no opset for the domain {domains[-1]!r}")


def _tensors(data_set: Path, role: str, needed: list[str], names: list[str]) -> dict[str, Tensor]:
    """A file is for the value that it names, or else for the one that its number points to."""
    found = {}
    for number, path in _numbered(data_set, rf"{role}_(\d+)\.pb"):
        tensor = _read(path, TensorProto())
        data = _array(tensor, path)
        name = tensor.name if tensor.name in names else next(iter(needed[number:]), None)
        if name is None or name in found:
            raise InputError(f"{path}: the model has no {role} left for it")
        found[name] = Tensor(data)
    for number, name in enumerate(needed):
        if name not in found:
            raise InputError(f"{data_set}: {role}_{number}.pb, for {name!r}, is missing")
    return found


def _array(tensor: TensorProto, path: Path) -> Array:
    if tensor.data_location == TensorProto.EXTERNAL:
        raise Unsupported("a tensor's data is in an external file, which is never read")
    if tensor.data_type == TensorProto.UNDEFINED:
        raise InputError(f"{path}: a tensor has no type")
    if tensor.data_type not in _TYPES:
        names = {number: name.lower() for name, number in TensorProto.DataType.items()}
        type = names.get(tensor.data_type, tensor.data_type)
        raise Unsupported(f"tensors of type {type} are not supported")
    shape = list(tensor.dims)
    try:
        limits.check_tensor(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize)
    except Unsupported as error:
        raise InputError(f"{path}: {error}") from None
    try:
        data = onnx.numpy_helper.to_array(tensor)
        if list(data.shape) == shape:  # NumPy would work out a dimension of -1.
            return data
    except ValueError:
        pass
    raise InputError(f"{path}: a tensor's data does not fill its shape {shape}")


def _attribute(attribute: AttributeProto, path: Path) -> Any:
    if attribute.type == AttributeProto.STRING:
        return attribute.s.decode(errors="replace")
    if attribute.type == AttributeProto.STRINGS:
        return [text.decode(errors="replace") for text in attribute.strings]
    if attribute.type == AttributeProto.TENSOR:
        return _array(attribute.t, path)
    if attribute.type in _PLAIN_ATTRIBUTES and not attribute.ref_attr_name:
        return onnx.helper.get_attribute_value(attribute)
    kind = AttributeProto.AttributeType.Name(attribute.type).lower()
    raise Unsupported(f"the attribute {attribute.name!r} is of type {kind}, which no option holds")
