"""What the backends on LiteRT's CompiledModel share."""

import copy
import re
from collections.abc import Container, Mapping
from dataclasses import replace

from delegate.backends import runtimes
from delegate.backends.chatter import LITERT_CHATTER
from delegate.backends.execution import Execution, Placement, PlanEntry
from delegate.backends.interface import Keep
from delegate.backends.local import compiled_interpreter, interpreter
from delegate.backends.local.backend import LocalBackend
from delegate.backends.local.model import Model, native
from delegate.backends.request import Allocate, Invoke, Request
from delegate.backends.spec import PLAIN
from delegate.case import Array
from delegate.errors import LoadError
from delegate.workers.trace import Trace

# Where in LiteRT an error passed, and what stands around each real reason.
_PADDING = re.compile(
    r"ERROR: \[\S+\]|Failed to modify graph with delegate"
    r"|ERROR: Following operations .*|No operations will run .*"
)
_SHARE = re.compile(r"(\d+) operations will run on the GPU, and the remaining (\d+) ")
NEEDS_LITERT = (
    "it needs the runtime litert with its accelerators, as in PyPI's 2.4; "
    "tools/install --own-runtime installs that beside a vendor's runtime"
)


class Accelerator(LocalBackend):
    def __init__(self, runtime: str, options: Mapping[str, str], trace: Trace) -> None:
        super().__init__(trace)
        if runtime != "litert":
            raise LoadError(f"the runtime is {runtime}", remedy=NEEDS_LITERT, whole_library=True)
        self._options, self._tflite = options, runtimes.load(runtime)[0]
        # CompiledModel's buffers refuse some models that TFLite runs.
        self.on_cpu = interpreter.Declining(runtime, PLAIN, trace)
        self.log = ""

    def compiled(
        self, model: bytes, as_shipped: bool, cache: str = ""
    ) -> compiled_interpreter.Interpreter:
        resolver = self._tflite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        plain = self._tflite.Interpreter(
            model_content=model, experimental_op_resolver_type=resolver
        )
        return compiled_interpreter.Interpreter(plain, model, self._options, as_shipped, cache)

    def run(self, request: Request, keep: Keep | None = None) -> Execution:
        self.log = ""
        execution = super().run(request, keep)
        log, message = telling(f"{self.log}\n{execution.log}"), telling(execution.message)
        shares = [(int(taken), int(taken) + int(left)) for taken, left in _SHARE.findall(log)]
        return replace(execution, log=log, message=message, shares=shares)


class Accelerated(Model):
    def __init__(self, compiled: compiled_interpreter.Interpreter) -> None:
        self._compiled = compiled
        # By subgraph. They share the compiled model, and each has its own buffers.
        self._signatures: dict[int, compiled_interpreter.Interpreter] = {}
        self.placement = Placement.ALL if compiled.takes_all else Placement.SOME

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
        for index in step.outputs:  # Only reading them waits for the device.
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


def telling(log: str) -> str:
    lines = (line.strip("└ ") for line in LITERT_CHATTER.sub("", log).splitlines())
    telling = (line for line in lines if line and not _PADDING.fullmatch(line))
    return "\n".join(dict.fromkeys(telling))
