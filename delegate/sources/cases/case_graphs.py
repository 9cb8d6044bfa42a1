"""A case file's graph as a test: its nodes, joined by names to a case's inputs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from delegate.case import Tensor
from delegate.check.test import Test
from delegate.check.verdict import first_mismatch
from delegate.engine.make_graph import answered, make_graph
from delegate.errors import InputError, InvalidCase, require
from delegate.graph.case_graph import CaseGraph, Step
from delegate.sources.cases import intake


def test_of(
    steps: Sequence[Step], inputs: Mapping[str, Tensor], expected: Mapping[str, Tensor], place: str
) -> Test:
    """The steps' cases lack their operands, and their outputs only stand for a type.

    Raises InputError where the names do not fit together, and Unsupported.
    """
    _check_names(steps, inputs, expected, place)
    known, done = dict(inputs), []
    for step in steps:
        step = step.given(known)
        case = intake.checked(replace(step.case, outputs=_twice_if_needed(step)))
        [step] = answered(CaseGraph([step._replace(case=case)], ())).steps
        for (name, made), form in zip(step.results.items(), case.outputs, strict=True):
            require(made.type == form.type, f"{name} is {made.type}, not {form.type}")
        known |= step.results
        done.append(step)
    test = make_graph(CaseGraph(done, list(expected)))
    for name, tensor in expected.items():
        require(str(tensor) == str(known[name]), f"{name} is {known[name]}, not {tensor}")
        is_twice = known[name].second is not None
        require(
            is_twice == (tensor.second is not None),
            f"{name} must have second data just if its inputs do",
        )
    firsts = [tensor.data for tensor in expected.values()]
    seconds = [t.data if t.second is None else t.second for t in expected.values()]
    # Several nodes are judged one by one where need be, and only the references can do that.
    if mismatch := first_mismatch(
        test.graph, test.expected or (), [firsts, seconds][: test.graph.invokes]
    ):
        raise InvalidCase(f"its outputs disagree with the reference ({mismatch.note})")
    return test


def _twice_if_needed(step: Step) -> list[Tensor]:
    twice = any(tensor.second is not None for tensor in step.case.operands)
    return [replace(t, second=t.data if twice else None) for t in step.case.outputs]


def _check_names(
    steps: Sequence[Step], inputs: Mapping[str, Tensor], expected: Mapping[str, Tensor], place: str
) -> None:
    known, used = set(inputs), set()
    for number, step in enumerate(steps):
        for name in filter(None, step.inputs):
            if name not in known:
                raise InputError(
                    f"{place}: nodes[{number}] reads {name!r}, "
                    "which is neither an input nor made by an earlier node"
                )
            used.add(name)
        for name in step.outputs:
            if not name or name in known:
                raise InputError(f"{place}: nodes[{number}] needs a new name, not {name!r}")
            known.add(name)
    for name in inputs:
        if name not in used:
            raise InputError(f"{place}: no node reads the input {name!r}")
    for name in expected:
        if name in inputs or name not in known:
            raise InputError(f"{place}: no node makes the output {name!r}")
    if not expected:
        raise InputError(f"{place}: it has no output")
