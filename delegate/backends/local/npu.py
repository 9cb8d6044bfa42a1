"""The backend NPU: LiteRT's CompiledModel with a vendor's plug-in."""

import importlib.metadata
import re

from delegate.backends import npu_options, runtimes
from delegate.backends.compilers import origins
from delegate.backends.compilers.compiling import own_folder
from delegate.backends.environment import Facts
from delegate.backends.execution import Execution, Placement, PlanEntry
from delegate.backends.local import compiled_interpreter
from delegate.backends.local.compiled_model import NEEDS_LITERT, Accelerated, Accelerator, telling
from delegate.backends.local.model import Model, native
from delegate.backends.request import Allocate, Load, Request
from delegate.backends.spec import BackendSpec
from delegate.errors import LoadError
from delegate.graph import reader, schema, writer
from delegate.graph.graph import Graph
from delegate.workers.trace import Stage, Trace

_DECLINES = re.compile(r"op type (\d+) is not supported")
_NEEDS_A_PLUG_IN = "for a PC: pip install 'delegate-check[openvino]'; or see docs/reference/npus.md"


class Npu(Accelerator):
    def __init__(self, runtime: str, spec: BackendSpec, trace: Trace) -> None:
        options = npu_options.completed(spec.settings)
        super().__init__(runtime, options, trace)
        self._cache, vendor = own_folder(spec), options["vendor"]
        try:
            is_taken = self.compiled(runtimes.ONE_ADD, False, str(self._cache)).takes_all
        except (AttributeError, TypeError) as error:  # Another release's Python API.
            raise LoadError(str(error), remedy=NEEDS_LITERT) from None
        except (ImportError, RuntimeError, OSError) as error:
            absent = isinstance(error, ImportError)
            raise LoadError(telling(str(error)), remedy=_NEEDS_A_PLUG_IN, absent=absent) from None
        log = trace.take_log()
        # An NPU may well decline a float32 ADD, but its plug-in must have been asked.
        if not self._take_output() and not is_taken:
            raise LoadError(
                f"{vendor}'s plug-in does not load: {telling(log)}", remedy=_NEEDS_A_PLUG_IN
            )
        version = importlib.metadata.version("openvino") if vendor == npu_options.OPENVINO else ""
        emulated = (
            {"npu": "OpenVINO's CPU device, which is no NPU"}
            if npu_options.is_on_cpu(options)
            else {}
        )
        self._facts = Facts(
            {"compiler": f"LiteRT's plug-in for {vendor} {version}".strip()}, emulated
        )

    def facts(self) -> Facts:
        return self._facts

    def _take_output(self) -> Graph | None:
        """What the plug-in made, from LiteRT's cache, which must not serve another run."""
        found = None
        for file in list(self._cache.rglob("*.tflite")):
            found = reader.read(file, with_weights=False)
            file.unlink()
        return found

    def load(self, step: Load, request: Request, *, keep_all: bool = False) -> Model:
        graph = self.on_cpu.static(step)
        self._take_output()
        self.trace.enter(Stage.COMPILE)
        compiled = native(self.compiled, writer.write(graph), request.as_shipped, str(self._cache))
        self.trace.enter(Stage.PREPARE)
        log, names = self.trace.take_log(), schema.names("BuiltinOperator")
        declined = (
            f"{names.get(int(code), code)} is not supported" for code in _DECLINES.findall(log)
        )
        self.log = "\n".join([log, *declined])
        placed = Execution(placement=Placement.ALL if compiled.takes_all else Placement.NONE)
        if output := self._take_output():
            plan = origins.as_written(graph, output)
            # XNNPACK may have taken any of the rest, so all of it is judged.
            if request.as_shipped:
                plan = [
                    e if e.node is None else PlanEntry(None, *e[1:3], by_default=True) for e in plan
                ]
            subgraph = step.graph.number if step.graph and step.graph.file else 0
            origins.place(placed, graph, output, plan, subgraph)
        return _OnNpu(compiled, placed) if placed.delegated else self.on_cpu.load(step, request)


def open_backend(runtime: str, spec: BackendSpec, trace: Trace) -> Npu:
    return Npu(runtime, spec, trace)


class _OnNpu(Accelerated):
    """Whichever subgraph it was, it is the first of the model that was compiled."""

    def __init__(self, compiled: compiled_interpreter.Interpreter, placed: Execution) -> None:
        super().__init__(compiled)
        self.placement, self._plan = placed.placement, placed.plan

    def allocate(self, step: Allocate) -> None:
        super().allocate(Allocate())
        self._signatures[step.subgraph] = self._signatures[0]

    def inspect(self, request: Request, execution: Execution) -> None:
        execution.plan = self._plan
