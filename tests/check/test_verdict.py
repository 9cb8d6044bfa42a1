"""From what happened to a verdict, with no process and no runtime."""

import numpy as np
import pytest

from delegate.backends.execution import Execution, Placement, PlanEntry
from delegate.case import Tolerance
from delegate.check.compare import fill_for
from delegate.check.test import Bound, Expected, Test
from delegate.check.verdict import blamed, judge
from delegate.workers.trace import Crash, Stage
from tests.sources.model.nets import Net

ONE, TWO = np.float32([1]), np.float32([2])
ALL_DELEGATED = [PlanEntry(None, (0,), (1, 2))]


def two_outputs(**more):
    net = Net()
    x = net.input([1])
    return Test(net.graph([net.node("NEG", [x]), net.node("ABS", [x])]), **more)


def ran(*invokes, plan=ALL_DELEGATED, placement=Placement.ALL):
    return Execution(placement=placement, outputs=list(invokes), plan=plan)


@pytest.mark.parametrize("invoke", range(4))
@pytest.mark.parametrize("output", range(2))
def test_every_output_of_every_invoke_counts(invoke, output):
    expected, invokes = [Expected([ONE, ONE])] * 4, [[ONE, ONE] for _ in range(4)]
    assert judge(two_outputs(), expected, ran(*invokes)).verdict == "pass"
    invokes[invoke][output] = TWO
    outcome = judge(two_outputs(), expected, ran(*invokes))
    assert (outcome.verdict, outcome.difference.output) == ("wrong", output)
    assert outcome.notes[0].facts.get("invoke", 1) == invoke + 1


@pytest.mark.parametrize(
    "placement",
    [
        {"plan": [PlanEntry(None, (0,), (1,)), PlanEntry(1, (0,), (2,))]},
        {"plan": [], "placement": Placement.SOME},
    ],
)
def test_a_part_left_to_tflite_is_no_pass_and_excuses_no_wrong_answer(placement):
    expected = [Expected([ONE, ONE])]
    assert judge(two_outputs(), expected, ran([ONE, ONE], **placement)).verdict == "fallback"
    assert judge(two_outputs(), expected, ran([TWO, ONE], **placement)).verdict == "wrong"


def test_a_mirrored_case_must_also_be_near_plain_tflite():
    expected = [Expected([ONE, ONE], bounds=[Bound(Tolerance(0.1))] * 2)]
    plain = Execution(in_tflite=True, outputs=[[ONE - 0.09, ONE]])
    outcome = judge(two_outputs(against_plain=True), expected, ran([ONE + 0.09, ONE]), plain)
    assert outcome.reason == "differs_from_plain"


def test_an_unspecified_output_must_still_be_written():
    expected = [Expected([TWO, TWO], bounds=[Bound(Tolerance(), np.array([True]))] * 2)]
    assert judge(two_outputs(), expected, ran([ONE, ONE])).verdict == "pass"
    assert judge(two_outputs(), expected, ran([fill_for(TWO), TWO])).symptom == "output not written"


@pytest.mark.parametrize(
    ("control", "verdict"),
    [
        (None, "crash"),
        (Crash(Stage.PREPARE, "SIGSEGV", True, ""), "unsupported"),
        (Crash(Stage.PREPARE, "SIGABRT", True, ""), "crash"),
        (Crash(Stage.INVOKE, "SIGSEGV", True, ""), "crash"),
    ],
)
def test_only_the_same_death_without_the_delegate_excuses_a_crash(control, verdict):
    crash = Crash(Stage.PREPARE, "SIGSEGV", False, "")
    assert blamed(crash, on_builtin=False, control=control).verdict == verdict
