"""LiteRT's GPU accelerator, which only CompiledModel reaches, behind an Interpreter's methods.

A reproducer gets a copy of this file, so it imports only NumPy and LiteRT.
"""

import functools
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_NEEDS_THE_CPU = "Some ops are not accelerated"


@functools.cache
def _litert() -> tuple[Any, Any]:
    """The module, and the one environment that holds the GPU for this process."""
    module = importlib.import_module("ai_edge_litert.compiled_model")
    return module, module.Environment.create()


class Interpreter:
    """`options` are the fields of LiteRT's GpuOptions, each "0" or "1"."""

    def __init__(self, model: bytes, options: Mapping[str, str], as_shipped: bool = False) -> None:
        """`as_shipped` leaves what the GPU declines to XNNPACK, as LiteRT does by default."""
        self._model, self._as_shipped = model, as_shipped
        self._resized: dict[int, Sequence[int]] = {}
        self._options = {key: on == "1" for key, on in options.items()}
        # Without the CPU among its accelerators, LiteRT refuses to leave any node to it.
        self.all_on_gpu = True
        try:
            self._compiled = self._compile()
        except RuntimeError as error:
            if _NEEDS_THE_CPU not in str(error):
                raise
            self.all_on_gpu = False
            self._compiled = self._compile()
        self.all_on_gpu &= self._compiled.is_fully_accelerated()

    def _compile(self) -> Any:
        litert, environment = _litert()
        kinds = litert.HardwareAccelerator
        # XNNPACK counts as acceleration, so it is let in only once the GPU is known to need help.
        mode = None if self._as_shipped and not self.all_on_gpu else litert.CpuKernelMode.BUILTIN
        options = litert.Options(
            kinds.GPU if self.all_on_gpu else kinds.GPU | kinds.CPU,
            cpu_options=litert.CpuOptions(num_threads=1, kernel_mode=mode),
            gpu_options=litert.GpuOptions(**self._options),
        )
        return litert.CompiledModel.from_buffer(
            self._model, environment=environment, options=options
        )

    def allocate_tensors(
        self, resized: Mapping[int, Sequence[int]] = {}, subgraph: int = 0
    ) -> None:
        # CompiledModel knows a signature's names, and only an interpreter the tensors' indices.
        tflite = importlib.import_module("ai_edge_litert.interpreter")
        resolver = tflite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        plain = tflite.Interpreter(
            model_content=self._model, experimental_op_resolver_type=resolver
        )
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
        self._inputs = self._compiled.create_input_buffers(self._signature)
        self._outputs = self._compiled.create_output_buffers(self._signature)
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
        """It waits for the GPU."""
        buffer, dtype = self._results[index], self._types[index]
        shape = buffer.get_tensor_details()["shape"]
        size = int(np.prod(shape)) * dtype.itemsize
        return buffer.read(size, np.int8).view(dtype).reshape(shape)
