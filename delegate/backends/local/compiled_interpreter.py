"""LiteRT's GPU and NPU accelerators, which only CompiledModel reaches, as an Interpreter.

A reproducer gets a copy of this file, so it imports only NumPy and LiteRT.
"""

import ctypes
import dataclasses
import functools
import importlib
import importlib.util
import os
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

_NEEDS_THE_CPU = "Some ops are not accelerated"


def _litert(name: str) -> Any:
    return importlib.import_module(f"ai_edge_litert.{name}")


@functools.cache
def _environment(**paths: str) -> Any:
    """The one that holds the device for this process."""
    return _litert("compiled_model").Environment.create(**paths)


def _load_openvino(on_cpu: bool) -> None:
    """Only its libraries: importing the package sends telemetry."""
    if on_cpu:  # So that every CPU computes in float32, where some would take bfloat16.
        os.environ.update(OV_CPU_MAX_ISA="AVX2", ONEDNN_MAX_CPU_ISA="AVX2")
    if not (package := importlib.util.find_spec("openvino")) or not package.origin:
        raise ImportError("OpenVINO is not installed")
    for name in ("libopenvino", "libopenvino_tensorflow_lite_frontend"):
        for library in Path(package.origin).parent.glob(f"libs/{name}.so*"):
            ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)


def _vendors_options(vendor: str, options: Mapping[str, str]) -> dict[str, Any]:
    """From `vendor.field:value`, for a vendor whose options LiteRT's Python has."""
    given = {key.partition(".")[2]: value for key, value in options.items() if "." in key}
    if not given:
        return {}
    found = getattr(_litert("compiled_model").Options(), f"{vendor}_options", None)
    types = typing.get_type_hints(type(found)) if found and dataclasses.is_dataclass(found) else {}
    for name, value in given.items():
        kind: Any = next(iter(typing.get_args(types.get(name))), types.get(name))
        try:
            if kind in (int, str):
                setattr(found, name, kind(value))
            else:
                setattr(
                    found, name, value in ("1", "true") if kind is bool else kind[value.upper()]
                )
        except (KeyError, TypeError, ValueError):
            raise RuntimeError(f"{vendor} has no option {name} that takes {value!r}") from None
    return {f"{vendor}_options": found}


class Interpreter:
    """For a GPU, `options` are the fields of LiteRT's GpuOptions. For an NPU they name a vendor."""

    def __init__(
        self,
        plain: Any,
        model: bytes,
        options: Mapping[str, str],
        as_shipped: bool,
        cache: str = "",
    ) -> None:
        """`plain` is TFLite's interpreter of the same model, which knows its tensors' indices.

        `as_shipped` leaves what is declined to XNNPACK, as LiteRT does by default.
        """
        self._plain, self._model = plain, model
        self._resized: dict[int, Sequence[int]] = {}
        litert, vendor = _litert("compiled_model"), options.get("vendor")
        kinds, paths = litert.HardwareAccelerator, {}
        on_cpu = options.get("intel_openvino.graph_backend", "").upper() == "CPU"
        if vendor:
            if vendor == "intel_openvino":
                _load_openvino(on_cpu)
            folder = Path(litert.__file__).with_name("vendors") / vendor
            paths = {
                "compiler_plugin_path": options.get("compiler_plugin_path", f"{folder}/compiler"),
                "dispatch_library_path": options.get("dispatch_library_path", f"{folder}/dispatch"),
                "compiler_cache_dir": cache,
            }
            device, more = kinds.NPU, _vendors_options(vendor, options)
        else:
            switches = {key: value == "1" for key, value in options.items()}
            device, more = kinds.GPU, {"gpu_options": litert.GpuOptions(**switches)}

        def compiled(accelerators: Any, with_xnnpack: bool) -> Any:
            mode = None if with_xnnpack else litert.CpuKernelMode.BUILTIN
            cpu = litert.CpuOptions(num_threads=1, kernel_mode=mode)
            own = litert.Options(accelerators, cpu_options=cpu, **more)
            return litert.CompiledModel.from_buffer(
                model, environment=_environment(**paths), options=own
            )

        # Without the CPU among its accelerators, LiteRT refuses to leave any node to it. And
        # XNNPACK counts as acceleration, so it is let in only once the device needs help.
        try:
            self._compiled = compiled(device, False)
            self.takes_all = self._compiled.is_fully_accelerated()
        except RuntimeError as error:
            if _NEEDS_THE_CPU not in str(error):
                raise
            self._compiled, self.takes_all = compiled(device | kinds.CPU, as_shipped), False
        # The plug-in's own buffers ask for the NPU's driver.
        self._with_buffers = compiled(kinds.CPU, False) if on_cpu else self._compiled

    def allocate_tensors(
        self, resized: Mapping[int, Sequence[int]] = {}, subgraph: int = 0
    ) -> None:
        plain = self._plain
        self._details: Any = plain.get_input_details(), plain.get_output_details()
        self._signature = 0
        inputs, outputs = ([tensor["index"] for tensor in side] for side in self._details)
        for key, indices in plain._get_full_signature_list().items():
            if plain._interpreter.GetSubgraphIndexFromSignature(key) == subgraph:
                self._signature = self._compiled.get_signature_index(key)
                names = self._compiled.get_signature_by_index(self._signature)
                inputs, outputs = (
                    [indices[side][name] for name in names[side]] for side in ("inputs", "outputs")
                )
                if subgraph:
                    self._details = tuple(
                        [plain._get_tensor_details(n, subgraph) for n in side]
                        for side in (inputs, outputs)
                    )
                break
        for index, shape in {**self._resized, **resized}.items():
            self._compiled.resize_input_tensor(inputs.index(index), shape, self._signature, False)
        self._inputs = self._with_buffers.create_input_buffers(self._signature)
        self._outputs = self._with_buffers.create_output_buffers(self._signature)
        self._fed = dict(zip(inputs, self._inputs, strict=True))
        self._results = dict(zip(outputs, self._outputs, strict=True))
        self._types = {tensor["index"]: np.dtype(tensor["dtype"]) for tensor in self._details[1]}

    def resize_tensor_input(self, index: int, shape: Sequence[int]) -> None:
        self._resized = {**self._resized, index: list(shape)}

    def get_input_details(self) -> Any:
        return self._details[0]

    def get_output_details(self) -> Any:
        return self._details[1]

    def set_tensor(self, index: int, data: Any) -> None:
        # As bytes, since Python's buffers refuse some types that the accelerator takes.
        buffer = self._fed[index] if index in self._fed else self._results[index]
        buffer.write(np.frombuffer(data.tobytes(), np.int8))

    def invoke(self) -> None:
        self._compiled.run_by_index(self._signature, self._inputs, self._outputs)

    def get_tensor(self, index: int) -> Any:
        """It waits for the device."""
        buffer, dtype = self._results[index], self._types[index]
        shape = buffer.get_tensor_details()["shape"]
        size = int(np.prod(shape)) * dtype.itemsize
        return buffer.read(size, np.int8).view(dtype).reshape(shape)
