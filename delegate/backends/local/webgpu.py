"""The backend WebGPU: LiteRT's own GPU accelerator, on Vulkan."""

import re
from pathlib import Path

from delegate.backends import runtimes
from delegate.backends.environment import Facts
from delegate.backends.local.compiled_model import NEEDS_LITERT, Accelerated, Accelerator, telling
from delegate.backends.local.model import Model, native
from delegate.backends.request import Load, Request
from delegate.backends.spec import BackendSpec
from delegate.errors import LoadError
from delegate.workers.trace import Trace

_ADAPTER = re.compile(r"Selected adapter: (.*), arch=.*backend=(\w+), adapterType=(.*)")
_TOOK_SOME_NODES = "Initializing WebGPU-based API from graph"
_NEEDS_VULKAN = (
    "it needs libvulkan.so.1 and a recent Vulkan driver for the GPU (Debian 13: "
    "mesa-vulkan-drivers); with no GPU, use docker/cross-test --arch amd64"
)


class WebGpu(Accelerator):
    def __init__(self, runtime: str, spec: BackendSpec, trace: Trace) -> None:
        switches = {key: spec.options.get(key, usual) for key, usual in spec.kind.switches.items()}
        super().__init__(runtime, switches, trace)
        problem = ""
        try:
            self.compiled(runtimes.EMPTY_MODEL, False)
        except (ImportError, AttributeError, TypeError) as error:  # Another release's Python API.
            raise LoadError(str(error), remedy=NEEDS_LITERT, whole_library=True) from None
        except RuntimeError as error:
            problem = str(error)
        log = trace.take_log()
        if "No adapters found" in log:
            raise LoadError("LiteRT finds no Vulkan device that it can use", remedy=_NEEDS_VULKAN)
        if problem or not (adapter := _ADAPTER.search(log)):
            cause = telling(f"{problem}\n{log}") or "no GPU accelerator was loaded"
            raise LoadError(cause, remedy=NEEDS_LITERT, whole_library=True)
        device = f"{adapter[2]}: {adapter[1]}"
        emulated = {"gpu": f"software {device}"} if "Software" in adapter[3] else {}
        self._facts = Facts({"gpu": device}, emulated)

    def facts(self) -> Facts:
        return self._facts

    def load(self, step: Load, request: Request, *, keep_all: bool = False) -> Model:
        content = step.model if isinstance(step.model, bytes) else Path(step.model).read_bytes()
        compiled = native(self.compiled, content, request.as_shipped)
        self.log = self.trace.take_log()
        if compiled.takes_all or _TOOK_SOME_NODES in self.log:
            return Accelerated(compiled)
        return self.on_cpu.load(step, request)


def open_backend(runtime: str, spec: BackendSpec, trace: Trace) -> WebGpu:
    return WebGpu(runtime, spec, trace)
