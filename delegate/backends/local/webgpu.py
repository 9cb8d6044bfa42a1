"""The backend WebGPU: LiteRT's own GPU accelerator, on Vulkan."""

import contextlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from delegate.backends import runtimes
from delegate.backends.choice import WEBGPU_CHATTER
from delegate.backends.execution import Execution, Request, Step
from delegate.backends.local.webgpu_interpreter import Interpreter
from delegate.errors import LoadError
from delegate.workers.trace import Stage, Trace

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


class WebGpu:
    def __init__(self, runtime: str, options: Mapping[str, str], trace: Trace) -> None:
        """Raises LoadError."""
        self._trace = trace
        self._options = options
        if runtime != "litert":
            raise LoadError(f"the runtime is {runtime}: {_NEEDS_LITERT}")
        problem = ""
        try:
            Interpreter(runtimes.EMPTY_MODEL, self._options)
        except (ImportError, AttributeError, TypeError) as error:  # Another release's Python API.
            raise LoadError(f"{error}: {_NEEDS_LITERT}") from None
        except RuntimeError as error:
            problem = str(error)
        log = trace.take_log()
        if "No adapters found" in log:
            raise LoadError(f"there is no Vulkan device: {_NEEDS_VULKAN}")
        if problem or not (adapter := _ADAPTER.search(log)):
            cause = _telling(f"{problem}\n{log}") or "no GPU accelerator was loaded"
            raise LoadError(f"{cause}: {_NEEDS_LITERT}")
        self.device = f"{adapter[2]}: {adapter[1]}"
        self.is_software = "Software" in adapter[3]

    def load(self, request: Request) -> tuple[Interpreter, Callable[[], None]]:
        interpreter = Interpreter(_content(request), self._options)
        interpreter.allocate_tensors(request.resized)

        def invoke() -> None:
            interpreter.invoke()
            for index in request.outputs:  # Only reading them waits for the GPU.
                interpreter.get_tensor(index)

        return interpreter, invoke

    def run(self, request: Request, on_cpu: Callable[[], Execution]) -> Execution:
        """`on_cpu` runs the request with no delegate, for a model that is declined whole."""
        execution, stage, interpreter, log = Execution(), Stage.PREPARE, None, ""
        content = _content(request)
        self._trace.enter(stage)
        try:
            interpreter = Interpreter(content, self._options)
            log = self._trace.take_log()
            execution.delegated = interpreter.all_on_gpu or _TOOK_SOME_NODES in log
            if execution.delegated:
                interpreter.allocate_tensors(request.resized, request.subgraph)
                execution.partly = not interpreter.all_on_gpu
                if request.with_plan and interpreter.all_on_gpu:
                    inputs = (tensor["index"] for tensor in interpreter.get_input_details())
                    execution.plan = [
                        Step(None, tuple(inputs), tuple(request.outputs), request.subgraph)
                    ]
                for invoke in request.invokes:
                    self._trace.enter(stage := Stage.INVOKE)
                    if not (execution.partly and request.answered_early):
                        for index, fill in invoke.fills.items():
                            with contextlib.suppress(RuntimeError):  # It has another size.
                                interpreter.set_tensor(index, fill)
                    for index, data in invoke.inputs.items():
                        if data.size:
                            interpreter.set_tensor(index, data)
                    interpreter.invoke()
                    execution.outputs.append(list(map(interpreter.get_tensor, request.outputs)))
        except RuntimeError as error:
            execution.failed_at, execution.message = stage, _telling(str(error))
        self._trace.enter(Stage.RELEASE)
        del interpreter
        self._trace.enter(Stage.CHECK)
        log = _telling(f"{log}\n{self._trace.take_log()}")
        if not execution.delegated and execution.failed_at is None:
            execution = on_cpu()
            execution.in_tflite = False
        execution.log = log
        return execution


def _content(request: Request) -> bytes:
    return request.model if isinstance(request.model, bytes) else Path(request.model).read_bytes()


def _telling(log: str) -> str:
    lines = (line.strip("└ ") for line in WEBGPU_CHATTER.sub("", log).splitlines())
    telling = (line for line in lines if line and not _PADDING.fullmatch(line))
    return "\n".join(dict.fromkeys(telling))
