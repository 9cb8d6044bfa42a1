"""The backend WebGPU: LiteRT's own GPU accelerator, on Vulkan."""

import copy
import re
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

from delegate.backends import runtimes
from delegate.backends.chatter import LITERT_CHATTER
from delegate.backends.execution import Execution, Placement, PlanEntry
from delegate.backends.interface import Facts, Keep
from delegate.backends.local import interpreter
from delegate.backends.local.backend import LocalBackend
from delegate.backends.local.model import Model, native
from delegate.backends.local.webgpu_interpreter import Interpreter
from delegate.backends.request import Allocate, Invoke, Load, Request
from delegate.backends.spec import PLAIN, BackendSpec
from delegate.case import Array
from delegate.errors import LoadError
from delegate.workers.trace import Trace

_ADAPTER = re.compile(r"Selected adapter: (.*), arch=.*backend=(\w+), adapterType=(.*)")
_TOOK_SOME_NODES = "Initializing WebGPU-based API from graph"
# Where in LiteRT an error passed, and what stands around each real reason.
_PADDING = re.compile(
    r"ERROR: \[\S+\]|Failed to modify graph with delegate"
    r"|ERROR: Following operations .*|No operations will run .*"
)
_NEEDS_LITERT = (
    "it needs the runtime litert with its GPU accelerator, as in PyPI's 2.4; "
    "tools/install --own-runtime installs that beside a vendor's runtime"
)
_NEEDS_VULKAN = (
    "it needs libvulkan.so.1 and the GPU's Vulkan driver (Debian: mesa-vulkan-drivers); "
    "with no GPU, use docker/cross-test --arch amd64"
)


class WebGpu(LocalBackend):
    def __init__(self, runtime: str, spec: BackendSpec, trace: Trace) -> None:
        super().__init__(trace)
        self._options = {**spec.kind.switches, **spec.options}
        self._log = ""
        if runtime != "litert":
            raise LoadError(f"the runtime is {runtime}", remedy=_NEEDS_LITERT, whole_library=True)
        problem = ""
        try:
            Interpreter(runtimes.EMPTY_MODEL, self._options)
        except (ImportError, AttributeError, TypeError) as error:  # Another release's Python API.
            raise LoadError(str(error), remedy=_NEEDS_LITERT, whole_library=True) from None
        except RuntimeError as error:
            problem = str(error)
        log = trace.take_log()
        if "No adapters found" in log:
            raise LoadError("LiteRT finds no Vulkan device that it can use", remedy=_NEEDS_VULKAN)
        if problem or not (adapter := _ADAPTER.search(log)):
            cause = _telling(f"{problem}\n{log}") or "no GPU accelerator was loaded"
            raise LoadError(cause, remedy=_NEEDS_LITERT, whole_library=True)
        device = f"{adapter[2]}: {adapter[1]}"
        emulated = {"gpu": f"software {device}"} if "Software" in adapter[3] else {}
        self._facts = Facts({"gpu": device}, emulated)
        self._on_cpu = interpreter.Declining(runtime, PLAIN, trace)

    def facts(self) -> Facts:
        return self._facts

    def load(self, step: Load, request: Request, *, keep_all: bool = False) -> Model:
        content = step.model if isinstance(step.model, bytes) else Path(step.model).read_bytes()
        compiled = native(Interpreter, content, self._options, request.as_shipped)
        self._log = self.trace.take_log()
        if compiled.all_on_gpu or _TOOK_SOME_NODES in self._log:
            return _Compiled(compiled)
        # CompiledModel's buffers refuse some models that TFLite runs.
        return self._on_cpu.load(step, request)

    def run(self, request: Request, keep: Keep | None = None) -> Execution:
        self._log = ""
        execution = super().run(request, keep)
        log, message = _telling(f"{self._log}\n{execution.log}"), _telling(execution.message)
        return replace(execution, log=log, message=message)


def open_backend(runtime: str, spec: BackendSpec, trace: Trace) -> WebGpu:
    return WebGpu(runtime, spec, trace)


class _Compiled(Model):
    def __init__(self, compiled: Interpreter) -> None:
        self._compiled = compiled
        # By subgraph. They share the compiled model, and each has its own buffers.
        self._signatures: dict[int, Interpreter] = {}
        self.placement = Placement.ALL if compiled.all_on_gpu else Placement.SOME

    def allocate(self, step: Allocate) -> None:
        self._signatures.pop(step.subgraph, None)
        self._signatures[step.subgraph] = signature = copy.copy(self._compiled)
        native(signature.allocate_tensors, step.shapes, step.subgraph)

    def write(self, subgraph: int, index: int, value: Array) -> None:
        native(self._signatures[subgraph].set_tensor, index, value)

    def invoke(self, subgraph: int) -> None:
        native(self._signatures[subgraph].invoke)

    def invoke_and_wait(self, step: Invoke) -> None:
        self.invoke(step.subgraph)
        for index in step.outputs:  # Only reading them waits for the GPU.
            self.read(step.subgraph, index)

    def read(self, subgraph: int, index: int) -> Array:
        value: Array = native(self._signatures[subgraph].get_tensor, index)
        return value

    def written_at_invoke(self, step: Invoke) -> Container[int]:
        return step.fills if self.placement is Placement.ALL else ()

    def inspect(self, request: Request, execution: Execution) -> None:
        if request.with_plan and self.placement is Placement.ALL:
            for subgraph, signature in self._signatures.items():
                sides = signature.get_input_details(), signature.get_output_details()
                inputs, outputs = (tuple(tensor["index"] for tensor in side) for side in sides)
                execution.plan.append(PlanEntry(None, inputs, outputs, subgraph))


def _telling(log: str) -> str:
    lines = (line.strip("└ ") for line in LITERT_CHATTER.sub("", log).splitlines())
    telling = (line for line in lines if line and not _PADDING.fullmatch(line))
    return "\n".join(dict.fromkeys(telling))
