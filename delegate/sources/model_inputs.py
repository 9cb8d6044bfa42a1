"""`--input`: the user's own values for a model's inputs."""

import re
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from delegate import limits
from delegate.case import Array
from delegate.errors import InputError, Unsupported
from delegate.files import naming
from delegate.graph.graph import Graph, TensorSpec

_UNREADABLE = (
    *(ValueError, EOFError, MemoryError, OverflowError, SyntaxError, TypeError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)
_HEADER_BYTES = 2**16
_MOST_NAMED = 8


def with_inputs(graph: Graph, paths: Sequence[Path]) -> Graph:
    """Arrays go to the inputs in order, but for those that an `.npz` names."""
    given: dict[int, tuple[Path, Array]] = {}
    unnamed = []
    for path in paths:
        for name, array in _arrays(path):
            if re.fullmatch(r"(arr_\d+)?", name):
                unnamed.append((path, array))
            elif (number := _input_named(graph, name, path)) in given:
                raise InputError(f"{path}: {_title(graph, number)} is given twice")
            else:
                given[number] = path, array
    remaining = [number for number in graph.inputs if number not in given]
    if paths and len(unnamed) != len(remaining):
        arrays, inputs = len(given) + len(unnamed), len(graph.inputs)
        raise InputError(
            f"--input gives {arrays} array{'s' * (arrays != 1)} "
            f"for {inputs} input{'s' * (inputs != 1)}: {_needs(graph)}"
        )
    given.update(zip(remaining, unnamed, strict=False))
    tensors = {number: _fitted(graph, number, *source) for number, source in given.items()}
    resized = [n for n, spec in tensors.items() if spec.shape != graph.tensors[n].shape]
    return replace(graph.updated(tensors), resized=resized)


def _arrays(path: Path) -> list[tuple[str, Array]]:
    with naming(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: cannot read it: it is not a regular file")
        with path.open("rb") as file:
            if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
                raise InputError(f"{path}: not a NumPy file; write it with numpy.save or savez")
        try:
            loaded = np.load(path, mmap_mode="r", allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return [("", loaded)]
            with loaded:
                sizes = [member.file_size for member in loaded.zip.infolist()]
                if sum(sizes) > limits.TENSOR_BYTES + _HEADER_BYTES:
                    limit = limits.TENSOR_BYTES // limits.MIB
                    raise InputError(f"{path}: its arrays are over the limit of {limit} MiB")
                return [(name, np.asarray(loaded[name])) for name in loaded.files]
        except _UNREADABLE as error:
            raise InputError(f"{path}: cannot read it as arrays of numbers: {error}") from None


def _input_named(graph: Graph, name: str, path: Path) -> int:
    """The converter makes the argument `x` into the tensor `serving_default_x:0`."""
    for spelling in (name, f"serving_default_{name}:0"):
        for number in graph.inputs:
            if graph.tensors[number].name == spelling:
                return number
    raise InputError(f"{path}: the model has no input named {name!r}: {_needs(graph)}")


def _title(graph: Graph, number: int) -> str:
    return f"input {graph.inputs.index(number)} ({graph.tensors[number].name!r})"


def _form(spec: TensorSpec) -> str:
    return f"{spec.element}{list(spec.signature or spec.shape)}"


def _needs(graph: Graph) -> str:
    shown = graph.inputs[:_MOST_NAMED]
    needs = [f"{_title(graph, number)} needs {_form(graph.tensors[number])}" for number in shown]
    return "; ".join(needs + ["..."] * (len(graph.inputs) > len(shown))) or "it takes none"


def _fitted(graph: Graph, number: int, path: Path, array: Array) -> TensorSpec:
    spec = graph.tensors[number]
    wanted = spec.signature or spec.shape
    fits = len(wanted) == array.ndim and all(
        extent in (-1, actual) for extent, actual in zip(wanted, array.shape, strict=True)
    )
    if not fits or spec.dtype is None or array.dtype.name != spec.element:
        hint = ""
        if spec.scales and array.dtype.kind == "f":
            scale, zero_point = spec.scales.scale[0], spec.scales.zero_point[0]
            hint = f"; quantise it first, with scale {scale!s} and zero point {zero_point}"
        raise InputError(
            f"{path}: {_title(graph, number)} needs {_form(spec)}, "
            f"not {array.dtype.name}{list(array.shape)}{hint}"
        )
    try:
        limits.check_tensor(array.shape, array.itemsize)
    except Unsupported as problem:
        raise InputError(f"{path}: {problem}") from None
    return spec.holding(np.array(array, spec.dtype, order="C"))
