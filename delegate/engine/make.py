"""Making a test of a case, once the reference has had its say on the expected values."""

from dataclasses import replace

import numpy as np

from delegate.case import Case, Tensor
from delegate.check.test import Expected, Test
from delegate.check.tolerance import bound_of_case
from delegate.check.verdict import first_mismatch
from delegate.errors import require
from delegate.graph.from_case import graph_of
from delegate.graph.graph import Graph
from delegate.graph.options import table_of
from delegate.operators import registry
from delegate.operators.entry import second_invoke
from delegate.results.reasons import Reason

_DECIMALS_PEOPLE_WRITE = (4, 5, 6)


def make(case: Case, *, generated: bool = False) -> Test:
    """Raises Unsupported. The expected values of a `generated` case need no second opinion."""
    entry = registry().get(case.operator)
    if case.from_reference:
        return _from_reference(case)
    if generated or not entry:
        return Test(_graph(case), _expected(case), case=case)
    # A mistyped shape must not become a broken model for the delegate to trip over.
    computed = replace(case, outputs=entry.answers(case))
    graph, answers = _graph(computed), [each.outputs for each in _expected(computed)]
    if not (mismatch := first_mismatch(graph, _expected(case), answers)):
        return Test(_graph(case), _expected(case), case=case)
    if decimals := _decimals_written(case, [*computed.outputs]):
        remark = Reason.EXPECTED_ROUNDED.note(decimals=decimals)
        return Test(graph, _expected(computed), case=case, remark=remark)
    remark = Reason.EXPECTED_DISAGREES.note(mismatch.note)
    return Test(graph, _expected(case), case=case, remark=remark)


def _from_reference(case: Case) -> Test:
    if not (entry := registry().get(case.operator)):
        require(not case.tolerance, f"a tolerance for {case.operator} needs expected values")
        return Test(_graph(case), remark=Reason.EXPECTED_FROM_KERNEL.note())
    case = replace(case, outputs=entry.answers(case), from_reference=False)
    return Test(_graph(case), _expected(case), case=case, remark=Reason.EXPECTED_FROM_NUMPY.note())


def options_table(case: Case) -> str | None:
    if case.options_table:
        return case.options_table
    if entry := registry().get(case.operator):
        return entry.options_table
    return table_of(case.operator) if case.options else None


def _graph(case: Case) -> Graph:
    entry = registry().get(case.operator)
    return graph_of(
        case,
        options_table=options_table(case),
        version=case.version or (entry.version(case) if entry else 1),
    )


def _expected(case: Case) -> list[Expected]:
    invokes = filter(None, [case, second_invoke(case, registry().get(case.operator))])
    return [Expected([tensor.data for tensor in each.outputs], each) for each in invokes]


def _decimals_written(case: Case, answers: list[Tensor]) -> int | None:
    """Real files give sin(0.4) as 0.3894, which no right answer is within tolerance of."""
    if len(case.outputs) != 1 or len(answers) != 1 or second_invoke(case):
        return None
    written, exact = case.outputs[0].data, answers[0].data
    same_form = (written.shape, written.dtype) == (exact.shape, exact.dtype)
    if not same_form or exact.dtype.kind != "f" or bound_of_case(case).tolerance is None:
        return None
    for decimals in _DECIMALS_PEOPLE_WRITE:
        scaled = exact.astype(np.float64) * 10**decimals
        rounded, cut = (
            np.asarray(f(scaled) / 10**decimals, exact.dtype) for f in (np.rint, np.trunc)
        )
        if ((written == rounded) | (written == cut)).all():
            return decimals
    return None
