"""The interface of a backend, over the agent."""

import os
import re
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace

from delegate import limits
from delegate.backends import armnn, memory, plans, releases
from delegate.backends.board import building, models, protocol
from delegate.backends.board.channel import Lost
from delegate.backends.board.protocol import Answer, Message, Step
from delegate.backends.board.session import Session, Ticket
from delegate.backends.board.shell import ask
from delegate.backends.environment import Facts
from delegate.backends.execution import Execution, Memory, Placement, PlanEntry, placement_in
from delegate.backends.interface import Backend, Keep, Layer, Round, Start
from delegate.backends.request import Allocate, Free, Invoke, Load, Request
from delegate.backends.runtimes import ONE_ADD
from delegate.backends.spec import DEFAULT, BackendSpec
from delegate.errors import InputError, LoadError
from delegate.workers.trace import Crash, Crashed, Stage, Trace

_ROUND_MS, _ENTRY_SECONDS, _MOST_ENTRY_RUNS = 20, 0.3, 200
# As libstdc++ and libc++ say it.
_UNCAUGHT = re.compile(
    r"(?:terminate called after throwing [^\n]*\s+what\(\):"
    r"|terminating [^\n]*uncaught exception of type \S+:)"
    r"(.*?)(?:\nqemu: .*)?\Z",
    re.DOTALL,
)


class Agent:
    """The board's runtime and delegate, loaded in one process there. Raises LoadError."""

    def __init__(self, spec: BackendSpec, trace: Trace) -> None:
        assert spec.board
        self.spec, self.board, self._trace = spec, spec.board, trace
        # The name on the board, and the path here, of the file that the agent has at hand.
        self._held = "", ""
        self.texts: list[str] = []
        # Arm NN drops from a list what it lacks, and carries on. Alone, such a backend is an error.
        for member in spec.members if len(spec.members) > 1 else ():
            self._open({**spec.options, "backends": member}, member)
            self.session.close()
        self._open(dict(spec.options), spec.members[0])

    def _open(self, options: dict[str, str], member: str) -> None:
        self.session = Session(self.board, self._trace, hide_opencl=self.spec.hide_opencl)
        self._held, runtime = ("", ""), self.session.installed.runtime
        (message := Message()).step(Step.OPEN, 0)
        message.texts(runtime, self.spec.library or "")
        message.numbers(len(options))
        message.texts(*(text for pair in options.items() for text in pair))
        answer = self.ask(message.ended())
        self.texts = answer.texts
        if not answer.failure:
            return
        self.session.close()
        cause = "\n".join(filter(None, [answer.failure.message, answer.log]))
        if len(answer.texts) > 1:
            error = LoadError(cause or "the library refused to create a delegate")
            raise armnn.explained(error, self.spec, member) if self.spec.is_armnn else error
        if answer.texts:
            raise LoadError(self._explained(self.spec.library or "", cause), whole_library=True)
        raise InputError(
            f"cannot load the board's runtime: {self._explained(runtime, cause)}",
            remedy="--board-runtime names a TFLite library that has the C API",
        )

    def _explained(self, library: str, cause: str) -> str:
        """The loader says of a library for another machine only that it is not there."""
        own, needed = (
            building.architecture(self.shell('head -c 20 "$1"', library)),
            self.session.installed.architecture,
        )
        if own and own != needed:
            return f"{library} is built for {own}, and the board's architecture is {needed}"
        return cause if library in cause else f"{library}: {cause}"

    def shell(self, script: str, *arguments: str) -> bytes:
        self._trace.enter(Stage.LOAD, in_judge=True)  # A slow board takes a while over a digest.
        try:
            return ask(self.board, script, *arguments)
        except Lost as why:
            raise Crashed(Crash(Stage.LOAD, "", False, str(why), lost=True)) from None

    def ask(self, message: Message) -> Answer:
        """Raises Crashed."""
        if isinstance(answer := self.answer(self.session.send(message)), Crash):
            raise Crashed(answer)
        return answer

    def answer(self, ticket: Ticket) -> Answer | Crash:
        answer = self.session.answer(ticket)
        while ticket.answer is None and isinstance(answer, Crash) and not answer.lost:
            self._restart()  # An earlier request ended the process.
            answer = self.session.answer(ticket)
        return answer

    def _restart(self) -> None:
        waiting, (_, path) = self.session.waiting, self._held
        self.session.close()
        self._open(dict(self.spec.options), self.spec.members[0])
        if path:
            self.hold(path)
        for ticket in waiting:
            self.session.take_on(ticket)

    def hold(self, path: str) -> None:
        """Have the user's file at hand on the board."""
        if (name := models.name_of(path)) == self._held[0]:
            return
        for step in (Step.HOLD, Step.STORE):
            (message := Message()).step(step, 0)
            message.texts(name)
            if step is Step.STORE:
                message.lengths(os.path.getsize(path))
                message.data(memoryview(models.mapped(path)))
            if not (failure := self.ask(message.ended(keep_models=True)).failure):
                self._held = name, path
                return
        assert failure
        raise InputError(
            f"cannot keep the model in {self.session.installed.folder} on the board: "
            f"{failure.message}",
            remedy="make room there, or set TMPDIR on the board",
        )


class OnBoard(Backend):
    ahead = 256

    def __init__(self, agent: Agent, spec: BackendSpec) -> None:
        self._agent, self._spec = agent, spec
        # By the identity of their requests, which are kept so that it stays theirs.
        self._sent: dict[int, tuple[Request, Ticket]] = {}
        self._timed: tuple[Start, Answer] | None = None

    def send(self, request: Request) -> None:
        self._sent[id(request)] = request, self._agent.session.send(self._message(request).ended())

    def run(self, request: Request, keep: Keep | None = None) -> Execution:
        if id(request) not in self._sent:
            self.send(request)
        execution = Execution(self._spec.is_plain)
        if isinstance(answer := self._agent.answer(self._sent.pop(id(request))[1]), Crash):
            return _after_crash(execution, answer)
        values = answer.values
        for count in (len(invoke.outputs) for invoke in request.invokes):
            if len(values) < count or (answer.failure and not values):
                break
            execution.outputs.append(values[:count])
            values = values[count:]
        if answer.failure:
            execution.failed_at, execution.message = answer.failure
        elif len(execution.outputs) < len(request.invokes) or values:
            execution.crash = Crash(Stage.INVOKE, "", False, "its answer is garbled", lost=True)
        execution.log, execution.refusal = answer.log, answer.reported
        measures = zip(answer.numbers, answer.texts, strict=False)
        execution.memory = [Memory(n[-1], memory.field(text, "VmRSS")) for n, text in measures if n]
        execution.dynamic = self._checks_shapes(request) and answer.numbers == [[1]]
        if not execution.in_tflite:
            self._place(execution, request, answer)
        return execution

    def _place(self, execution: Execution, request: Request, answer: Answer) -> None:
        plan = [entry for entry in self._entries(request, answer) if entry]
        if not any(entry.node is None for entry in plan):
            return
        # As on this machine, one node has no plan, and an error leaves none.
        has_plan = (request.with_plan or self._has_default(request)) and not answer.failure
        execution.plan = plan if has_plan else []
        execution.placement = placement_in(plan) if has_plan else Placement.ALL

    def _entries(self, request: Request, answer: Answer) -> list[PlanEntry | None]:
        load = next(step for step in request.steps if isinstance(step, Load))
        offers = answer.offers.get(0, [])
        return list(plans.entries(offers, load, has_default=self._has_default(request)))

    def _has_default(self, request: Request) -> bool:
        return request.as_shipped and bool(self._spec.library)

    def _checks_shapes(self, request: Request) -> bool:
        return self._spec.is_plain and not request.invokes

    def _message(
        self, request: Request, message: Message | None = None, *, is_whole: bool = True
    ) -> Message:
        message, loads = message or Message(), {}
        is_default = self._spec.name == DEFAULT.name or self._has_default(request)
        flags = (
            protocol.WITH_DELEGATE * bool(self._spec.library) + protocol.WITH_DEFAULT * is_default
        )
        for step in request.steps:
            if isinstance(step, Invoke):
                self._invoke(message, step, request)
            elif isinstance(step, Load):
                # The agent holds one file, so a second model is sent whole.
                held = models.origin(step) if not step.slot else ""
                if held:
                    self._agent.hold(held)
                loads[step.slot] = step
                message.step(Step.LOAD, step.slot, flags, self._spec.threads or 0)
                models.add(message, step, held or models.origin(loads[0]))
            elif isinstance(step, Allocate):
                if signature := loads[step.slot].signatures.get(step.subgraph):
                    message.step(Step.SIGNATURE, step.slot, step.subgraph, signature[2])
                    message.texts(*signature[:2])
                for index, shape in step.shapes.items():
                    message.step(Step.RESIZE, step.slot, step.subgraph, index, len(shape), *shape)
                message.step(Step.ALLOCATE, step.slot, step.subgraph)
            elif isinstance(step, Free):
                message.step(Step.FREE, step.slot)
            else:
                _measure(message)
        if is_whole and self._checks_shapes(request):
            message.step(Step.CHECK_SHAPES, 0)
        return message

    def _invoke(self, message: Message, step: Invoke, request: Request) -> None:
        for index, source in step.carried.items():
            message.step(Step.CARRY, step.slot, step.subgraph, index, *source)
        fill = protocol.FILL_IF_DELEGATED if request.answered_early else protocol.FILL
        for role, tensors in ((fill, step.fills), (protocol.INPUT, step.inputs)):
            for index, value in tensors.items():
                if value.size:
                    message.step(Step.WRITE, step.slot, step.subgraph, index, role)
                    message.lengths(value.nbytes)
                    message.data(value.tobytes())
        message.step(Step.INVOKE, step.slot, step.subgraph, step.times)
        for index in step.outputs:
            message.step(Step.READ, step.slot, step.subgraph, index)
            known = step.fills.get(index)
            message.most_bytes += limits.TENSOR_BYTES if known is None else 64 * known.nbytes + 256

    def _loaded(self, request: Request, log: int = 8192) -> tuple[Start, Answer] | str:
        if not self._timed:
            _measure(message := Message())
            self._message(request._replace(steps=request.steps[:-1]), message, is_whole=False)
            _measure(message)
            self._invoke(message, request.invokes[-1]._replace(outputs=()), request)
            _measure(message)
            answer = self._agent.ask(message.ended(keep_models=True, log=log))
            if answer.failure:
                return answer.failure.message
            _, load, first = (numbers[0] * 1e3 for numbers in answer.numbers)
            grown = memory.field(answer.texts[-1], "VmHWM") - memory.field(answer.texts[0], "VmRSS")
            self._timed = Start(load, first, max(0.0, grown / 1e6)), answer
        return self._timed

    def _again(self, step: int, *numbers: int, log: int = 8192) -> Answer:
        (message := Message()).step(step, 0, *numbers)
        return self._agent.ask(message.ended(keep_models=True, log=log))

    def time(self, request: Request) -> Round | str:
        if isinstance(loaded := self._loaded(request), str):
            return loaded
        answer = self._again(Step.TIME, request.invokes[-1].subgraph, _ROUND_MS)
        if answer.failure:
            return answer.failure.message
        times = [seconds * 1e3 for seconds in answer.numbers[0]]
        return Round(loaded[0], times[1:] or times)  # The first met caches that others had filled.

    def time_plan(self, request: Request) -> list[tuple[PlanEntry, float]]:
        if isinstance(loaded := self._loaded(request), str):
            return []
        subgraph, deadline = request.invokes[-1].subgraph, time.monotonic() + _ENTRY_SECONDS
        runs: list[Sequence[float]] = []
        while not runs or (time.monotonic() < deadline and len(runs) < _MOST_ENTRY_RUNS):
            if (answer := self._again(Step.TIME_NODES, subgraph)).failure:
                return []
            runs += answer.numbers
        pairs = zip(self._entries(request, loaded[1]), zip(*runs, strict=False), strict=False)
        return [
            (e, statistics.median(own) * 1e3) for e, own in pairs if e and e.subgraph == subgraph
        ]

    def time_layers(self, request: Request) -> list[Layer]:
        if isinstance(self._loaded(request), str):
            return []
        subgraph = request.invokes[-1].subgraph
        return armnn.layers([self._again(Step.INVOKE, subgraph, 1, log=protocol.LONGEST_LOG).log])

    def _mapped(self) -> list[str]:
        (message := Message()).step(Step.MEASURE, 0)
        message.texts(releases.MAPS)
        maps = "".join(self._agent.ask(message.ended(keep_models=True)).texts)
        return [path for path in releases.files_in(maps) if releases.is_library(path)]

    def facts(self) -> Facts:
        runtime, own, built = (*self._agent.texts, "", "")[:3]
        version, path = releases.armnn_among(self._mapped() if self._spec.library else ())
        facts = releases.facts(own or version, path, releases.compute_library_in(built.encode()))
        return Facts({**facts.found, "runtime_version": runtime})

    def libraries(self) -> dict[str, str]:
        printed = self._agent.shell('sha256sum "$@" || md5sum "$@" || cksum "$@"', *self._mapped())
        lines = re.findall(r"^(\w{1,16})[^/\n]*(/.*)", printed.decode(errors="replace"), re.M)
        return {path: digest for digest, path in lines}

    def close(self) -> None:
        if crash := self._agent.session.close():
            raise Crashed(crash)


def _after_crash(execution: Execution, crash: Crash) -> Execution:
    """C cannot catch a delegate's C++ exception. It is an error, as it is to Python or C++."""
    found = _UNCAUGHT.search(crash.log)
    if not (found and crash.signal == "SIGABRT" and crash.stage in (Stage.PREPARE, Stage.INVOKE)):
        return replace(execution, crash=crash)
    placement = Placement.NONE if crash.in_tflite else Placement.ALL
    log = crash.log[: found.start()].strip()
    return Execution(execution.in_tflite, placement, [], crash.stage, found[1].strip(), log=log)


def _measure(message: Message) -> None:
    message.step(Step.MEASURE, 0)
    message.texts(memory.STATUS)


def open_backends(spec: BackendSpec, trace: Trace) -> tuple[Backend, Backend]:
    """The board's kernels with no delegate, and the backend."""
    agent = Agent(spec, trace)
    subject = OnBoard(agent, spec)
    if (
        spec.name == DEFAULT.name
        and not subject.run(Request([Load(ONE_ADD), Allocate()])).unless_crashed().delegated
    ):
        subject.close()
        raise LoadError("the board's TFLite library has no XNNPACK", absent=True)
    return OnBoard(agent, spec.control), subject
