"""Getting a case ready to run: check it against the reference, and build its model."""

from dataclasses import replace
from typing import NamedTuple

from delegate.case import Array, Case, Tolerance
from delegate.judging.compare import Mismatch, compare, identical
from delegate.model import builder
from delegate.operators import registry
from delegate.operators.accuracy import Accuracy, by_output
from delegate.operators.entry import second_invoke

_WITHOUT_ENTRY = Accuracy("the usual rule for arithmetic", by_output())


class Plan(NamedTuple):
    model: bytes
    # The case with the output types and shapes that its model declares.
    declared: Case
    # Set when the case's expected values are not what the reference computes.
    doubt: str = ""


def plan(case: Case, *, generated: bool = False) -> Plan:
    """Raises Unsupported. The expected values of a `generated` case need no second opinion."""
    entry = registry().get(case.operator)
    declared, doubt = case, ""
    if entry and not generated:
        answers = entry.answers(case)
        invokes = [[tensor.data for tensor in answers]]
        if second_invoke(case):
            invokes.append([tensor.second for tensor in answers if tensor.second is not None])
        if mismatch := first_mismatch(case, invokes):
            doubt = f"the case's expected values disagree with the reference ({mismatch.detail})"
            # A mistyped shape must not become a broken model for the delegate to trip over.
            declared = replace(case, outputs=answers)
    model = builder.build(
        declared,
        options_table=case.options_table or (entry.options_table if entry else None),
        version=case.version or (entry.version(declared) if entry else 1),
    )
    return Plan(model, declared, doubt)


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
