"""Arm's TFLite-to-TOSA converter and TOSA reference model, behind an Interpreter's methods.

A reproducer gets a copy of this file, so it imports only NumPy and Arm's packages.
"""

import importlib
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

PACKAGES = ("tosa_converter_for_tflite", "model_converter", "tosa_tools.tosa_reference_model")
_ALIKE = [{"i"}, {"u"}, {"i", "u"}, {"f"}]


class Declined(RuntimeError):
    """The converter has no TOSA for an operator."""


def convert(model: Path, run: Callable[[Sequence[str]], object]) -> bytes:
    """`run` runs a command, and raises if that fails."""
    converter, serialiser, _ = map(importlib.import_module, PACKAGES)
    text, binary = model.with_suffix(".mlir"), model.with_suffix(".tosa")
    try:
        converter.tflite_flatbuffer_to_tosa_mlir(
            str(model), str(text), converter.TosaConverterOutputFormat.Text
        )
    except RuntimeError as error:
        if "legalize" not in str(error):
            raise
        raise Declined(str(error)) from None
    if left := set(re.findall(r'= "(?:tfl|tf|stablehlo|vhlo)\.(\w+)"', text.read_text())) - {
        "no_value"
    }:
        raise Declined(f"the converter has no TOSA for {', '.join(sorted(left))}")
    program = Path(serialiser.__path__[0], "binaries/bin/model-converter")
    run([str(program), "--tosa-flatbuffer", "-i", str(text), "-o", str(binary)])
    return binary.read_bytes()


def simulate(tosa: bytes, inputs: Sequence[Any], types: Sequence[Any]) -> list[Any]:
    """`types` are those of the outputs. TOSA has at most 32 bits, and integers with no sign."""
    fed = [x.view(f"i{x.itemsize}") if x.dtype.kind == "u" else x for x in inputs]
    narrow = {"int64": "int32", "float64": "float32"}
    fed = [np.array(x, narrow.get(x.dtype.name, x.dtype), order="C") for x in fed]
    # Or it attaches gdb at each failure, which is slow and hides a crash's signal.
    os.environ.update(FUNC_NO_SIG_HANDLERS="1", TOSA_MODEL_NO_BACKTRACE="1")
    outputs, status = importlib.import_module(PACKAGES[-1]).run(tosa, fed)
    if int(status):
        raise RuntimeError(f"the reference model ends with {status.name}")
    return [
        y.astype(wanted) if {y.dtype.kind, np.dtype(wanted).kind} in _ALIKE else y
        for y, wanted in zip(outputs, types)  # noqa: B905
    ]


class Interpreter:
    takes_all = True

    def __init__(self, plain: Any, model: bytes, *unused: object) -> None:
        """`plain` is TFLite's interpreter of the same model."""
        self.get_input_details = plain.get_input_details
        self.get_output_details = plain.get_output_details
        self._values: dict[int, Any] = {}
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "model.tflite")).write_bytes(model)
            self._tosa = convert(path, _run)

    def allocate_tensors(self) -> None:
        pass

    def set_tensor(self, index: int, data: Any) -> None:
        self._values[index] = data

    def invoke(self) -> None:
        inputs, outputs = self.get_input_details(), self.get_output_details()
        fed = [self._values[tensor["index"]] for tensor in inputs]
        answers = simulate(self._tosa, fed, [tensor["dtype"] for tensor in outputs])
        self._values.update(zip((tensor["index"] for tensor in outputs), answers))  # noqa: B905

    def get_tensor(self, index: int) -> Any:
        return self._values[index]


def _run(command: Sequence[str]) -> None:
    if status := subprocess.run(command).returncode:
        raise RuntimeError(f"model-converter ended with {status}")
