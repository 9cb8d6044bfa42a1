"""Running one case in a worker, and judging what came back."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from delegate.case import Array, Case, Tensor
from delegate.check import native_log
from delegate.check.compare import Mismatch, fill_for
from delegate.engine.plan import first_mismatch, plan
from delegate.operators import READ_ONLY_SHAPES
from delegate.result import Difference, Verdict
from delegate.runtime.backends import BUILTIN
from delegate.runtime.model_run import Executions, ModelRun
from delegate.runtime.session import Execution, Invocation
from delegate.workers.trace import Stage


class Outcome(NamedTuple):
    verdict: Verdict
    detail: str = ""
    symptom: str = ""
    stage: str = ""
    log: str = ""
    difference: Difference | None = None


_PASS = Outcome(Verdict.PASS)


def invocations(case: Case) -> list[Invocation]:
    operands = case.operands
    fed = [(i, t) for i, t in enumerate(operands) if not (t.constant or t.variable)]
    outputs = list(enumerate(case.outputs, len(operands)))
    early = not fed or case.operator in READ_ONLY_SHAPES
    fills = {i: fill_for(t.data) for i, t in outputs}
    calls = [Invocation({i: t.data for i, t in fed}, fills, early)]
    if any(tensor.second is not None for _, tensor in fed):
        fills = {i: fill_for(_later(t)) for i, t in outputs}
        calls.append(Invocation({i: _later(t) for i, t in fed}, fills, early))
    return calls


def _later(tensor: Tensor) -> Array:
    return tensor.data if tensor.second is None else tensor.second


def rehearsal() -> ModelRun:
    """A task that TFLite's own kernels cannot fail."""
    ones = Tensor(np.ones(4, np.float32))
    case = Case("ADD", [ones, ones], [Tensor(ones.data * 2)])
    return ModelRun(plan(case).model, invocations(case))


def outcome_of(case: Case, backend: str, executions: Executions) -> Outcome:
    execution, plain = executions.on_backend, executions.plain
    if execution.failed_at is not None:
        return _raised(execution, plain, backend)
    mismatch = first_mismatch(case, execution.outputs)
    if not execution.delegated and backend != BUILTIN:
        said = native_log.essence(f"{execution.log}\n{execution.refusal}")
        reason = said or "declined without giving a reason"
        if mismatch:
            reason += f"; TFLite's kernel then gave another answer ({mismatch.detail})"
        return Outcome(Verdict.FALLBACK, reason, log=execution.log)
    if plain and not mismatch:
        if plain.failed_at is not None:
            return _rejected(plain)
        mismatch = _against_plain(case, execution, plain)
    if mismatch:
        symptom, detail, difference = mismatch
        return Outcome(Verdict.WRONG, detail, symptom, log=execution.log, difference=difference)
    return _PASS._replace(log=execution.log) if execution.log else _PASS


def _against_plain(case: Case, execution: Execution, plain: Execution) -> Mismatch | None:
    if mismatch := first_mismatch(case, plain.outputs):
        return mismatch._replace(detail=f"plain TFLite against expected: {mismatch.detail}")
    pairs = zip(case.outputs, plain.outputs[0], strict=True)
    as_plain = replace(case, outputs=[replace(tensor, data=data) for tensor, data in pairs])
    if mismatch := first_mismatch(as_plain, execution.outputs):
        return mismatch._replace(detail=f"delegate against plain TFLite: {mismatch.detail}")
    return None


def _raised(execution: Execution, plain: Execution | None, backend: str) -> Outcome:
    """Blame the delegate only for what TFLite does not do without it."""
    if backend == BUILTIN:
        return _rejected(execution)
    if execution.failed_at is Stage.INVOKE and not execution.delegated:
        return _rejected(execution)
    if plain and plain.failed_at is not None:
        return _rejected(plain)
    message = _message(execution)
    return Outcome(
        Verdict.ERROR,
        f"raised at {execution.failed_at}: {message}",
        f"raised at {execution.failed_at}: {native_log.gist(message)}",
        str(execution.failed_at),
        execution.log,
    )


def _rejected(execution: Execution) -> Outcome:
    detail = f"TFLite itself rejects it at {execution.failed_at}: {_message(execution)}"
    return Outcome(Verdict.UNSUPPORTED, detail, stage=str(execution.failed_at), log=execution.log)


def _message(execution: Execution) -> str:
    return native_log.essence(f"{execution.message}\n{execution.log}") or native_log.NO_MESSAGE
