"""Getting a case ready to run: check it against the reference, and build its model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from delegate.case import Array, Case, Tensor, Tolerance
from delegate.check.compare import Mismatch, compare, identical
from delegate.graph import builder
from delegate.operators import registry
from delegate.operators.accuracy import Accuracy, by_output
from delegate.operators.entry import second_invoke

_DECIMALS_PEOPLE_WRITE = (4, 5, 6)
_WITHOUT_ENTRY = Accuracy("the usual rule for arithmetic", by_output())


class Plan(NamedTuple):
    model: bytes
    # The case with the output types and shapes that its model declares.
    declared: Case
    # Set when the case's expected values are not what the reference computes.
    doubt: str = ""
    # They are the reference's, written to a few decimals, so `declared` has them in full.
    rounded: bool = False


def plan(case: Case, *, generated: bool = False) -> Plan:
    """Raises Unsupported. The expected values of a `generated` case need no second opinion."""
    entry = registry().get(case.operator)
    declared, doubt, decimals = case, "", None
    if entry and not generated:
        answers = entry.answers(case)
        invokes = [[tensor.data for tensor in answers]]
        if second_invoke(case):
            invokes.append([tensor.second for tensor in answers if tensor.second is not None])
        if mismatch := first_mismatch(case, invokes):
            doubt = f"the case's expected values disagree with the reference ({mismatch.detail})"
            # A mistyped shape must not become a broken model for the delegate to trip over.
            declared = replace(case, outputs=answers)
            if decimals := _decimals_written(case, answers):
                doubt = (
                    f"the expected values are the reference's, written to {decimals} decimals; "
                    "the answer was held to the reference's in full"
                )
    model = builder.build(
        declared,
        options_table=case.options_table or (entry.options_table if entry else None),
        version=case.version or (entry.version(declared) if entry else 1),
    )
    return Plan(model, declared, doubt, rounded=bool(decimals))


def _decimals_written(case: Case, answers: list[Tensor]) -> int | None:
    """Real files give sin(0.4) as 0.3894, which no right answer is within tolerance of."""
    if len(case.outputs) != 1 or len(answers) != 1 or second_invoke(case):
        return None
    written, exact = case.outputs[0].data, answers[0].data
    same_form = (written.shape, written.dtype) == (exact.shape, exact.dtype)
    if not same_form or exact.dtype.kind != "f" or tolerance_of(case) is None:
        return None
    for decimals in _DECIMALS_PEOPLE_WRITE:
        scaled = exact.astype(np.float64) * 10**decimals
        rounded, cut = (
            np.asarray(f(scaled) / 10**decimals, exact.dtype) for f in (np.rint, np.trunc)
        )
        if ((written == rounded) | (written == cut)).all():
            return decimals
    return None


def accuracy_of(case: Case) -> Accuracy:
    entry = registry().get(case.operator)
    return entry.accuracy if entry else _WITHOUT_ENTRY


def tolerance_of(case: Case) -> Tolerance | None:
    return accuracy_of(case).tolerance(case) if case.tolerance is None else case.tolerance


def first_mismatch(case: Case, invokes: list[list[Array]]) -> Mismatch | None:
    """Compare the outputs of each invoke with the case's."""
    for number, outputs in enumerate(invokes):
        if len(outputs) != len(case.outputs):
            counts = f"{len(outputs)} outputs, expected {len(case.outputs)}"
            return Mismatch("wrong number of outputs", counts)
        for index, (tensor, actual) in enumerate(zip(case.outputs, outputs, strict=True)):
            expected = tensor.second if number and tensor.second is not None else tensor.data
            if identical(expected, actual):
                continue
            seen = (number and second_invoke(case)) or case
            unspecified = None
            if index == 0 and expected.shape == actual.shape:
                unspecified = accuracy_of(case).unspecified(seen)
            mismatch = compare(expected, actual, tolerance_of(seen), unspecified, index)
            if mismatch and number:
                return mismatch._replace(
                    symptom="wrong on the second invoke",
                    detail=f"right on the first invoke; on the second, {mismatch.detail}",
                )
            if mismatch:
                return mismatch
    return None
