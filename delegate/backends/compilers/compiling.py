"""A compiler in front of a delegate, or of nothing."""

import functools
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from delegate.backends.compilers import origins
from delegate.backends.environment import Facts
from delegate.backends.execution import Execution, NotRun, Placement
from delegate.backends.interface import Backend, Keep, Round
from delegate.backends.local.interpreter import Interpreter
from delegate.backends.local.model import Rejected
from delegate.backends.request import Allocate, Invoke, Load, Request, Step
from delegate.backends.spec import BackendSpec
from delegate.errors import InputError
from delegate.files import needing_scratch_space
from delegate.graph import reader, writer
from delegate.graph.graph import Graph
from delegate.results.result import Estimate
from delegate.workers.trace import Crashed, Stage, Trace

OUTPUT = "model_vela.tflite"


class Report(NamedTuple):
    """What a compiler said of a model."""

    # Why it declined what it did.
    refusal: str = ""
    estimate: Estimate | None = None


class Compiler(NamedTuple):
    # Given a model in a folder, it writes OUTPUT there. Raises Rejected, or Crashed.
    compile: Callable[[Path], Report]
    facts: Facts = Facts()


class _Compiled(NamedTuple):
    original: Graph
    graph: Graph
    model: bytes
    report: Report


_Slots: TypeAlias = dict[int, _Compiled]


def subgraph_of(request: Request) -> int:
    return next(step.subgraph for step in request.steps if isinstance(step, Allocate))


def own_folder(spec: BackendSpec) -> Path:
    """This process's, emptied."""
    folder = Path(spec.scratch, str(os.getpid()))
    with needing_scratch_space():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    return folder


class Compiling(Backend):
    def __init__(
        self,
        spec: BackendSpec,
        compiler: Compiler,
        inner: Backend | None,
        plain: Interpreter,
        trace: Trace,
    ) -> None:
        self._spec, self._compiler, self._inner, self._plain = spec, compiler, inner, plain
        self._trace = trace
        # A test runs its model several times.
        self._compile = functools.lru_cache(maxsize=2)(self._compile_anew)

    def _compile_anew(self, model: bytes) -> tuple[Graph, bytes, Report]:
        source = own_folder(self._spec) / "model.tflite"
        with needing_scratch_space():
            source.write_bytes(model)
        self._trace.enter(Stage.COMPILE)
        report = self._compiler.compile(source)
        self._trace.enter(Stage.CHECK)
        try:
            return reader.read(output := source.with_name(OUTPUT)), output.read_bytes(), report
        except InputError as error:
            cause = str(error).removeprefix(f"{source.with_name(OUTPUT)}: ")
            raise Rejected(f"the compiler's output: {cause}") from None

    def _translated(self, request: Request) -> tuple[Request, _Slots]:
        """For the compiled model. Raises Rejected or Crashed."""
        slots: _Slots = {}
        steps: list[Step] = []
        for step in request.steps:
            if isinstance(step, Load):
                original = self._plain.static(step)
                slots[step.slot] = _Compiled(original, *self._compile(writer.write(original)))
                step = Load(slots[step.slot].model, step.slot)
            elif isinstance(step, Allocate):
                step = Allocate(slot=step.slot)
            elif isinstance(step, Invoke) and self._inner:
                step = _renumbered(step, slots[step.slot])
            steps.append(step)
        return request._replace(steps=steps, with_plan=True), slots

    def run(self, request: Request, keep: Keep | None = None) -> Execution:
        try:
            translated, slots = self._translated(request)
        except Rejected as error:
            return Execution(
                failed_at=Stage.COMPILE, message=str(error), log=self._trace.take_log()
            )
        except Crashed as other:
            return Execution(crash=other.crash)
        original, compiled, _, report = slots[0]
        execution, plan = (
            Execution(not_run=NotRun.ONLY_COMPILED),
            origins.as_written(original, compiled),
        )
        if self._inner:
            execution = self._inner.run(translated)
            plan = execution.plan
        if execution.failed_at is None:
            origins.place(execution, original, compiled, plan, subgraph_of(request))
        elif any(entry.node is None for entry in origins.as_written(original, compiled)):
            execution.placement = Placement.ALL
        refusal = "\n".join(filter(None, [report.refusal, execution.refusal]))
        self._trace.take_log()
        return replace(execution, refusal=refusal, estimate=report.estimate)

    def time(self, request: Request) -> Round | str:
        assert self._inner
        return self._inner.time(self._translated(request)[0])

    def facts(self) -> Facts:
        own, inner = self._compiler.facts, self._inner.facts() if self._inner else Facts()
        return inner._replace(found={**inner.found, **own.found})

    def libraries(self) -> dict[str, str]:
        inner = self._inner.libraries() if self._inner else {}
        return {**self._plain.libraries(), **inner, **self._compiler.facts.found}

    def close(self) -> None:
        if self._inner:
            self._inner.close()


def _renumbered(step: Invoke, compiled: _Compiled) -> Invoke:
    now: Mapping[int, int] = {old: new for new, old in origins.places(*compiled[:2]).items()}
    if not set(step.outputs) <= set(now):
        raise Rejected("the compiled model lacks an output of the original")
    return step._replace(
        inputs={now[index]: value for index, value in step.inputs.items() if index in now},
        outputs=[now[index] for index in step.outputs],
        fills={now[index]: value for index, value in step.fills.items()},
        carried={now[index]: (0, now[old]) for index, (_, old) in step.carried.items()},
        subgraph=0,
    )
