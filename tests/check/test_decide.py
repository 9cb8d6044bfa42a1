"""From evidence to a verdict. The evidence is scripted, so every branch can be reached."""

from dataclasses import replace

import numpy as np
import pytest

from delegate.backends.execution import Execution, Memory, NotRun, Placement, PlanEntry
from delegate.backends.precision import Precision
from delegate.backends.spec import BackendSpec
from delegate.case import Case, Tensor, Tolerance
from delegate.check import defined, unsupported_reasons, variation, verdict
from delegate.check.compare import Mismatch, fill_for
from delegate.check.decide import placement, scenarios, settle
from delegate.check.decide.evidence import BadNode, NodeChecks, Played, Survey
from delegate.check.decide.test import decide
from delegate.check.scenario import Answered, Kind, Script
from delegate.check.test import Bound, Carry, Dataset, Expected, Part, Test
from delegate.check.variation import Spread
from delegate.errors import LoadError, Unsupported
from delegate.results.reasons import Reason, Symptom
from delegate.results.result import PlanStep, Result, Verdict
from delegate.workers.trace import Crash, Stage
from tests.sources.model.nets import Net, scales

RIGHT = np.float32([1, 2, 3, 4])
NEAR, OFF, FAR = RIGHT * np.float32(1.0003), RIGHT * np.float32(1.01), -RIGHT
WHY, FLOAT16 = Reason.OTHER.note(message="why"), Precision(float16=True)
TAKEN, LEFT = {"placement": Placement.ALL}, {"placement": Placement.NONE, "plan": []}
RAISED = {"failed_at": Stage.INVOKE, "outputs": []}


def chain(count=1, fed=RIGHT, operator="TANH", **spec):
    net = Net()
    x = net.input([4], values=(fed,), **spec)
    for _ in range(count):
        x = net.node(operator, [x])
    return replace(net.graph(), file="m.tflite" * (count > 1))


def within(share):
    return [Expected([RIGHT], bounds=[Bound(Tolerance(0, share))])]


def bad(**more):
    return BadNode(chain().nodes[0], Mismatch(Symptom.ZEROS, WHY), True, **more)


class Scripted:
    """The backend answers `got`. `others` gives the evidence on any other test."""

    remark = None

    def __init__(self, test, got=RIGHT, others=None, precision=None, name="external", **facts):
        self.test, self._others, self._facts = test, others, facts
        self.backend = BackendSpec(name, precision=precision or Precision())
        graph = test.graph
        plan = [
            PlanEntry(None, *(tuple(graph.positions(s)) for s in (graph.inputs, graph.outputs)))
        ]
        run = {"outputs": [[got]], "plan": plan, **TAKEN} | facts.get("run", {})
        self.actual = Execution(**run)
        self.plain = Execution(in_tflite=True, outputs=[[RIGHT]])

    def _fact(self, name, default):
        if isinstance(found := self._facts.get(name, default), Exception):
            raise found
        return found

    @property
    def expected(self):
        return self._fact("expected", self.test.expected or [Expected([RIGHT])])

    def control(self):
        return self._fact("control", None)

    def measured(self, precision):
        return self._fact("measured16" if precision.float16 else "measured", self.expected)

    def accumulated(self, precision):
        return self._fact("accumulated", self.expected)

    def node_checks(self, precision, *, outputs_are_right):
        usual = self._fact("inside", NodeChecks())
        return self._fact("inside16", usual) if precision.float16 else usual

    def beyond_float16(self, precision):
        return self._fact("beyond", None)

    def survey(self, dataset):
        return self._facts["survey"]

    def played(self, script):
        return self._facts["played"]

    def on(self, test):
        others = self._others(test) if callable(self._others) else self._others
        return Scripted(test, precision=self.backend.precision, **others or {})


def outcome(graph, test=None, **facts):
    found = decide(Scripted(Test(graph, **{"private": True} | (test or {})), **facts))
    return f"{found.verdict} {found.reason}" if found.reason else str(found.verdict)


@pytest.mark.parametrize(
    ("facts", "wanted"),
    [
        ({}, "pass"),
        ({"got": OFF}, "wrong wrong_values"),
        ({"got": OFF, "measured": within(0.1)}, "pass"),
        ({"got": OFF, "measured16": within(0.1)}, "wrong wrong_values"),
        ({"got": OFF, "measured16": within(0.1), "precision": FLOAT16}, "pass"),
        ({"got": FAR, "measured16": within(0.1), "precision": FLOAT16}, "wrong wrong_values"),
        ({"run": LEFT}, "fallback declined"),
        ({"run": LEFT, "got": FAR}, "fallback declined"),
        ({"run": LEFT | {"in_tflite": True}, "got": FAR}, "wrong wrong_values"),
        ({"run": LEFT | {"in_tflite": True}}, "pass"),
        ({"run": RAISED}, "error raised"),
        ({"run": RAISED | LEFT}, "unsupported tflite_rejects"),
        ({"run": RAISED | LEFT | {"failed_at": Stage.PREPARE}}, "error raised"),
        ({"run": RAISED | {"in_tflite": True}}, "unsupported tflite_rejects"),
        ({"run": RAISED, "control": Execution(**RAISED)}, "unsupported tflite_rejects"),
        ({"run": RAISED, "control": Execution()}, "error raised"),
        ({"control": Execution(**RAISED)}, "unsupported tflite_rejects"),
        ({"control": Execution(outputs=[[FAR]])}, "wrong plain_is_off"),
        ({"control": Execution(outputs=[[RIGHT]])}, "pass"),
        ({"control": Execution(outputs=[[RIGHT]]), "got": FAR}, "wrong wrong_values"),
        ({"run": {"not_run": NotRun.ONLY_COMPILED}}, "unsupported only_compiled"),
        ({"run": {"not_run": NotRun.NO_STATE}}, "unsupported no_state"),
        ({"run": LEFT | {"not_run": NotRun.NO_CPU}}, "fallback declined"),
        ({"run": LEFT | {"not_run": NotRun.ONLY_COMPILED}}, "fallback declined"),
        ({"expected": Unsupported(WHY)}, "unsupported other"),
        ({"test": {"unsupported_reason": WHY}}, "unsupported other"),
        ({"test": {"doubt": WHY}}, "unsupported other"),
        ({"test": {"doubt": WHY}, "got": FAR}, "wrong wrong_values"),
        ({"test": {"doubt": WHY}, "run": LEFT}, "fallback declined"),
        ({"test": {"doubt": WHY}, "run": LEFT | {"in_tflite": True}}, "unsupported other"),
        (
            {"got": OFF, "measured": [Expected([RIGHT], bounds=[Bound(Tolerance(), RIGHT > 0)])]},
            "unsupported kernels_disagree",
        ),
    ],
)
def test_one_node(facts, wanted):
    assert outcome(chain(), **facts) == wanted


def test_an_output_too_many_is_wrong():
    assert verdict.first_mismatch(chain(), [Expected([RIGHT])], [[RIGHT, RIGHT]]).note.facts == {
        "expected": 1,
        "actual": 2,
    }


@pytest.mark.parametrize(
    ("fed", "answer", "is_private", "file", "wanted"),
    [
        (1, 1e5, True, "", "wrong"),
        (1, 1e5, False, "", "unsupported"),
        (1e5, 1, True, "", "unsupported"),
        (1e5, 1, True, "m.tflite", "wrong"),
        (1, 1, False, "", "wrong"),
    ],
)
def test_only_the_node_that_leaves_float16s_range_is_wrong(fed, answer, is_private, file, wanted):
    graph, expected = replace(chain(fed=RIGHT * fed), file=file), [Expected([RIGHT * answer])]
    facts = {"test": {"private": is_private}, "got": FAR, "expected": expected}
    assert outcome(graph, precision=FLOAT16, **facts).split()[0] == wanted
    assert outcome(graph, **facts).split()[0] == "wrong"


@pytest.mark.parametrize(("angle", "wanted"), [(127, "wrong"), (128, "unsupported")])
def test_a_case_whose_angle_float16_cannot_hold_is_not_judged(angle, wanted):
    facts = {"test": {"private": False}, "got": FAR, "precision": FLOAT16}
    assert outcome(chain(1, RIGHT * angle / 4, "COS"), **facts).split()[0] == wanted
    assert outcome(chain(1, RIGHT * angle / 4), **facts).split()[0] == "wrong"


@pytest.mark.parametrize(("name", "wanted"), [("external", "pass"), ("builtin", "wrong")])
def test_a_model_may_allow_float16(name, wanted):
    graph = replace(chain(), reduced_precision=b"fp16accfp32")
    assert outcome(graph, got=OFF, measured16=within(0.1), name=name).split()[0] == wanted


EXPLAINS, WIDE = NodeChecks(explains=True), within(5)
BY_XNNPACK = {"placement": Placement.NONE, "plan": [PlanEntry(None, (0,), (2,), by_default=True)]}
PARTLY = {"plan": [PlanEntry(None, (0,), (1,)), PlanEntry(1, (1,), (2,))]}
DOUBT = "unsupported rounding_or_fault"


@pytest.mark.parametrize(
    ("facts", "wanted"),
    [
        ({}, "pass"),
        ({"run": PARTLY}, "fallback plan"),
        ({"run": BY_XNNPACK}, "fallback took_no_node"),
        ({"run": BY_XNNPACK, "got": FAR}, "wrong wrong_values"),
        ({"run": LEFT, "got": FAR}, "fallback took_no_node"),
        ({"run": LEFT | {"not_run": NotRun.NO_CPU}}, "unsupported no_cpu"),
        ({"run": LEFT | {"not_run": NotRun.ONLY_COMPILED}}, "unsupported only_compiled"),
        ({"inside": replace(EXPLAINS, bad=bad())}, "wrong node_wrong_alone"),
        ({"inside": replace(EXPLAINS, bad=bad()), "run": BY_XNNPACK}, "wrong node_wrong_alone"),
        ({"inside": replace(EXPLAINS, bad=bad()), "run": LEFT}, "fallback took_no_node"),
        ({"inside": replace(EXPLAINS, bad=bad()), "test": {"expected": within(0)}}, "pass"),
        ({"inside": replace(EXPLAINS, bad=bad(overflow=WHY))}, "pass"),
        ({"inside": NodeChecks(bad=bad())}, "pass"),
        ({"inside": NodeChecks(bad=bad()), "accumulated": WIDE, "got": RIGHT}, "pass"),
        ({"inside": NodeChecks(bad=bad()), "accumulated": [Expected([FAR])]}, "pass"),
        (
            {"run": {"not_run": NotRun.ONLY_COMPILED}, "inside": replace(EXPLAINS, bad=bad())},
            "unsupported only_compiled",
        ),
        ({"got": FAR, "inside": EXPLAINS}, "pass"),
        ({"got": FAR, "inside": replace(EXPLAINS, doubt=WHY)}, "wrong wrong_values"),
        (
            {"got": FAR, "inside": replace(EXPLAINS, bad=bad(overflow=WHY))},
            "wrong node_wrong_alone",
        ),
        ({"got": OFF}, "wrong wrong_values"),
        ({"got": OFF, "accumulated": within(0.1)}, "pass"),
        ({"got": OFF, "accumulated": within(0.1), "inside": NodeChecks(bad=bad())}, "pass"),
        ({"got": NEAR, "accumulated": WIDE}, DOUBT),
        ({"got": OFF, "accumulated": WIDE}, DOUBT),
        ({"got": FAR, "accumulated": WIDE}, DOUBT),
        (
            {"got": FAR, "accumulated": WIDE, "inside": NodeChecks(bad=bad())},
            "wrong node_wrong_alone",
        ),
        ({"got": NEAR, "accumulated": Unsupported(WHY)}, "pass"),
        ({"got": OFF, "accumulated": Unsupported(WHY)}, DOUBT),
        ({"got": FAR, "accumulated": Unsupported(WHY)}, "wrong wrong_values"),
        (
            {"got": NEAR, "accumulated": Unsupported(WHY), "inside": replace(EXPLAINS, doubt=WHY)},
            DOUBT,
        ),
        ({"got": FAR, "inside": EXPLAINS, "beyond": bad(overflow=WHY)}, "pass"),
        (
            {"got": FAR, "accumulated": WIDE, "beyond": bad(), "precision": FLOAT16},
            "wrong node_wrong_alone",
        ),
        ({"got": OFF, "accumulated": WIDE, "beyond": bad(), "precision": FLOAT16}, DOUBT),
    ],
)
def test_several_nodes(facts, wanted):
    assert outcome(chain(2), **facts) == wanted


def test_an_angle_is_not_excused_as_rounding_that_adds_up():
    facts = {"got": FAR, "inside16": EXPLAINS, "beyond": bad(overflow=WHY), "precision": FLOAT16}
    assert outcome(chain(2), **facts) == "wrong node_wrong_alone"


def test_steps_may_add_up_to_anything():
    graph = chain(2, scales=scales(1))
    assert outcome(graph, got=NEAR, accumulated=Unsupported(WHY)) == DOUBT


@pytest.mark.parametrize(
    ("stretch", "wanted"),
    [
        ({}, "pass"),
        ({"got": FAR}, "wrong"),
        ({"got": FAR, "inside": EXPLAINS}, "pass"),
        ({"got": FAR, "inside": replace(EXPLAINS, doubt=WHY)}, "wrong"),
        ({"got": FAR, "inside": NodeChecks(bad=bad())}, "unsupported"),
        ({"got": OFF, "accumulated": within(0.1)}, "pass"),
        ({"got": OFF, "accumulated": WIDE}, "unsupported"),
        ({"expected": Unsupported(WHY)}, "unsupported"),
        ({"run": RAISED}, "unsupported"),
        ({"run": RAISED, "inside": EXPLAINS}, "unsupported"),
    ],
)
def test_a_model_that_is_judged_in_stretches(stretch, wanted):
    graph, seen = chain(5), []
    inside = NodeChecks(wanted={n: spec.holding(RIGHT) for n, spec in graph.tensors.items()})

    def others(test):
        seen.append([node.number for node in test.graph.nodes])
        return stretch if len(seen) == 2 else {}

    facts = {"got": FAR, "accumulated": WIDE, "inside": inside, "others": others}
    assert outcome(graph, **facts).split()[0] == wanted
    assert seen == [[0, 1, 2, 3], [2, 3, 4]]


def test_a_node_that_cannot_be_cut_out_is_never_vouched_for():
    graph = chain(5)
    nodes = [replace(n, unsupported_reason="new" * (n.number == 2)) for n in graph.nodes]
    inside = NodeChecks(wanted={n: spec.holding(RIGHT) for n, spec in graph.tensors.items()})
    facts = {"got": OFF, "accumulated": Unsupported(WHY), "inside": inside}
    assert outcome(replace(graph, nodes=nodes), **facts) == DOUBT
    assert outcome(replace(graph, nodes=nodes), others={"got": FAR}, **facts).startswith("wrong")
    stuck = replace(graph, nodes=nodes)
    wrong_if_stuck = {
        "others": lambda test: {"got": FAR if nodes[2] in test.graph.nodes else RIGHT}
    }
    assert outcome(stuck, **facts | wrong_if_stuck) == DOUBT
    facts["accumulated"] = WIDE
    assert outcome(chain(3), **facts) == outcome(graph, **facts | {"inside": NodeChecks()}) == DOUBT
    assert outcome(graph, **facts | {"inside": replace(inside, explains=True, doubt=WHY)}) == DOUBT


@pytest.mark.parametrize(("alone", "reason"), [(RIGHT, "later_invoke"), (FAR, "wrong_values")])
def test_a_later_invoke_is_wrong_whatever_it_gives_as_the_first(alone, reason):
    facts = {"run": {"outputs": [[RIGHT], [FAR]]}, "expected": [Expected([RIGHT])] * 2}
    assert outcome(chain(), others={"got": alone}, **facts) == f"wrong {reason}"


def test_a_node_with_an_entry_keeps_its_own_tolerance_unless_one_is_granted():
    case = Case("TANH", [Tensor(RIGHT)], [Tensor(RIGHT)])
    facts = {"got": OFF, "expected": [Expected([RIGHT], case)]}
    facts |= dict.fromkeys(("measured", "measured16"), within(0.1))
    assert outcome(chain(), **facts) == "wrong wrong_values"
    assert outcome(chain(), precision=FLOAT16, **facts) == "pass"


IN_PART, AT_SIZE = Reason.IN_PART.note(nodes=[0], subgraph=0), Reason.AT_SIZE.note(shapes=[[2]])
ROUNDS = {"got": OFF, "accumulated": WIDE}


@pytest.mark.parametrize(
    ("note", "whole", "part", "wanted"),
    [
        (IN_PART, {}, {}, "pass"),
        (IN_PART, {}, {"got": FAR}, "wrong"),
        (IN_PART, {}, {"run": LEFT}, "pass"),
        (IN_PART, {}, {"expected": Unsupported(WHY)}, "pass"),
        (IN_PART, {}, ROUNDS, "unsupported"),
        (IN_PART, {"expected": Unsupported(WHY)}, {}, "unsupported"),
        (IN_PART, {"expected": Unsupported(WHY)}, {"got": FAR}, "wrong"),
        (IN_PART, {"run": RAISED}, {"got": FAR}, "error"),
        (AT_SIZE, {}, {}, "pass"),
        (AT_SIZE, {}, {"run": LEFT}, "fallback"),
        (AT_SIZE, {"expected": Unsupported(WHY)}, {"run": LEFT}, "unsupported"),
        (AT_SIZE, {}, {"expected": Unsupported(WHY)}, "unsupported"),
        (AT_SIZE, {"name": "TOSA"}, {"got": FAR}, "pass"),
        (IN_PART, {"name": "TOSA"}, {"got": FAR}, "wrong"),
    ],
)
def test_a_whole_depends_on_its_parts(note, whole, part, wanted):
    test = {"parts": [Part(Test(chain(2)), note)]}
    assert outcome(chain(2), test, others=part, **whole).split()[0] == wanted


def test_a_subgraph_that_never_runs_does_not_count():
    test = {"parts": [Part(Test(replace(chain(), number=1)), IN_PART)]}
    assert outcome(chain(2), test, others={"got": FAR}) == "pass"


@pytest.mark.parametrize(
    ("survey", "alone", "more", "wanted"),
    [
        (Survey([0, 0], [RIGHT], chain()), {"got": FAR}, {}, "pass"),
        (Survey([0, 1], [RIGHT], chain()), {}, {}, "pass"),
        (Survey([0, 1], [FAR], chain()), {"got": FAR}, {}, "wrong"),
        (Survey([0, 1], [FAR], chain()), {}, {}, "wrong"),
        (Survey([0], failure=Execution(**TAKEN, **RAISED)), {}, {}, "error"),
        (Survey([1, 0], [FAR], chain()), {"got": FAR}, {}, "pass"),
        (Survey([1, 0], [FAR], chain()), {"got": FAR}, {"carry": Carry({})}, "wrong"),
        (Survey([1, 0], [FAR], chain()), {"run": RAISED}, {}, "error"),
        (Survey(()), {}, {}, "pass"),
    ],
)
def test_the_worst_of_many_samples_is_judged(survey, alone, more, wanted):
    """The first has been judged with the whole."""
    test = {"dataset": Dataset(chain(), ["a", "b"], **more), "samples": ["a"]}
    assert outcome(chain(), test, survey=survey, others=alone).split()[0] == wanted
    assert outcome(chain(), test, survey=survey, run=RAISED) == "error raised"
    assert outcome(chain(), test, survey=survey, others=alone, got=FAR) in [
        "wrong wrong_values",
        *["error raised"] * bool(survey.failure),
    ]


def compiled(got=RIGHT, element="float32", second=None, reference=True, **facts):
    """`second` is its answer when its output is filled otherwise."""
    run, precision = facts.pop("run", {}), facts.pop("precision", None)
    graph = chain(2, **{"element": element, "scales": scales(1)} if element != "float32" else {})
    right, answers = RIGHT.astype(element) * 9, iter([got, got if second is None else second])

    def others(test):
        if test.expected is None:
            return {"expected": [Expected([right])], **facts}
        return {"got": next(answers, got), "run": run}

    test = {"compiled": True, "reference": graph if reference else None}
    return outcome(graph, test, others=others, precision=precision)


def test_a_compiled_model():
    right, steps, lacks = RIGHT * 9, Precision(steps=3), {"message": "unresolved custom op"}
    tight, loose = ([Expected([right], bounds=[Bound(Tolerance(0, n))])] for n in (0.1, 5))
    assert compiled(right) == "pass"
    assert compiled(right, reference=False) == "unsupported needs_reference"
    assert compiled(right, second=-right) == "wrong not_repeated"
    assert compiled(fill_for(0 * right), second=right) == "wrong not_written"
    assert compiled(run=RAISED) == "error raised"
    assert compiled(run=RAISED | lacks) == "unsupported not_claimed"
    assert compiled(run=RAISED | lacks | {"in_tflite": True}) == "unsupported lacks_custom_operator"
    assert compiled(right + 0.5, accumulated=tight) == "pass"
    assert compiled(right + 2, accumulated=tight, precision=steps) == "wrong wrong_values"
    assert compiled(right + 2, accumulated=loose) == "unsupported needs_steps"
    assert compiled(right, accumulated=loose) == "pass"
    assert compiled(
        -9 * right, accumulated=[Expected([right], bounds=[Bound(Tolerance(50))])]
    ).startswith("wrong")
    assert compiled(np.int8(right + 20), "int8", precision=Precision(steps=40)) == "pass"
    assert (
        compiled(run=RAISED | {"outputs": [[FAR]]}, second=RIGHT, reference=False) == "error raised"
    )
    for error, wanted in ((3, "pass"), (4, "wrong wrong_values")):
        got = np.int8(right + error)
        assert compiled(got, "int8", precision=steps, accumulated=loose) == wanted


def played(kind=Kind.CACHED, outputs=([RIGHT], [RIGHT]), growth=(), **run):
    memory = [Memory(heap, 0) for heap in np.cumsum([0, *growth])] * bool(growth)
    execution = Execution(**{"outputs": list(outputs), "memory": memory, **TAKEN} | run)
    script = Script(kind, [Answered(chain(), [[RIGHT]])])
    return outcome(chain(), {"script": script}, played=Played(execution, [(0, 0)] * 2, 1))


def test_a_scenario():
    assert played() == "pass"
    assert played(**LEFT) == "fallback declined"
    assert played(outputs=([RIGHT], [FAR])) == "wrong later_invoke"
    assert played(outputs=([FAR], [RIGHT])) == "wrong wrong_values"
    assert played(failed_at=Stage.INVOKE, in_tflite=True) == "error raised"
    assert played(Kind.REPEATED, growth=(99, 99)) == "error memory_grows"
    assert played(Kind.REPEATED, growth=(8, 8)) == played(Kind.REPEATED, growth=(99, 20)) == "pass"
    for died, wanted in ((True, "crash"), (False, "error")):
        assert scenarios.not_loaded(LoadError("no", died=died)).verdict == wanted
    assert scenarios.with_no_plain_run().verdict == "skipped"


def result(name, *notes, **more):
    return Result("id", "s", "n", "ADD", "external", Verdict(name), **more).saying(notes)


ONLY_COMPILED = result("unsupported", reason=Reason.ONLY_COMPILED)


@pytest.mark.parametrize(
    ("alone", "is_delegated", "placed", "wanted"),
    [
        (result("pass"), None, None, "unsupported"),
        (result("pass"), True, result("wrong"), "pass"),
        (result("pass"), False, None, "fallback"),
        (result("wrong"), False, None, "fallback"),
        (result("fallback"), False, result("pass"), "fallback"),
        (result("wrong"), True, None, "wrong"),
        (result("wrong"), True, result("wrong"), "wrong"),
        (result("wrong"), True, ONLY_COMPILED, "wrong"),
        (result("wrong"), True, result("pass"), "pass"),
        (result("wrong", AT_SIZE), True, result("pass"), "wrong"),
        (result("fallback"), True, result("pass"), "pass"),
        (result("fallback"), True, result("wrong"), "unsupported"),
        (result("fallback"), True, ONLY_COMPILED, "unsupported"),
        (result("fallback"), True, None, "unsupported"),
        (ONLY_COMPILED, True, result("pass"), "unsupported"),
    ],
)
def test_a_node_in_its_place(alone, is_delegated, placed, wanted):
    step = None if is_delegated is None else PlanStep(is_delegated, (0,))
    found = placement.in_place(alone, step, lambda _: placed and ([0, 1], placed))
    assert found.verdict == wanted
    assert bool(found.note(Reason.LATENT_FAULT)) == (alone.verdict == "wrong" != wanted)
    assert placement.pinned(alone).verdict == "fallback"


def test_what_later_events_make_of_a_result():
    assert settle.confirmed(result("wrong"), result("wrong")).verdict == "wrong"
    assert settle.confirmed(result("wrong"), result("pass")).verdict == "flaky"
    assert settle.failed_when_timed(result("pass"), "no").verdict == "flaky"
    assert settle.failed_when_timed(result("wrong"), "no").verdict == "wrong"
    assert settle.ended_the_run().verdict == "crash"


@pytest.mark.parametrize(
    ("crash", "on_builtin", "wanted"),
    [
        ({}, False, "crash"),
        ({"signal": ""}, False, "timeout"),
        ({"signal": "", "lost": True}, False, "crash"),
        ({"signal": "", "stage": Stage.MAKE}, False, "unsupported"),
        ({"signal": "", "in_judge": True}, False, "unsupported"),
        ({"in_judge": True}, False, "crash"),
        ({"in_tflite": True}, False, "unsupported"),
        ({"in_tflite": True}, True, "crash"),
        ({"in_tflite": True, "signal": "SIGABRT"}, True, "unsupported"),
        ({"signal": "SIGABRT"}, True, "crash"),
    ],
)
def test_whose_death_it_is(crash, on_builtin, wanted):
    death = replace(Crash(Stage.INVOKE, "SIGSEGV", False, ""), **crash)
    assert verdict.blamed(death, on_builtin=on_builtin, control=None).verdict == wanted


def test_what_never_varies_shows_nothing():
    net = Net()
    dead = net.node("RELU", [x := net.input([4])])
    scores = net.node("NEG", [dead])
    best = net.node("ARG_MAX", [scores], like={"element": "int32"})
    one_class = net.node(
        "CAST", [net.node("ARG_MAX", [x], like={"element": "int32"})], like={"element": "float32"}
    )
    count, fixed = (
        net.node("NEG", [x], like={"element": "int32"}),
        net.node("NEG", [net.weights(1)]),
    )
    graph = net.graph([best, one_class, count, fixed])
    same = dict.fromkeys(graph.tensors, Spread(0, 0))
    assert (flat := variation.flat(graph, same)) == {dead, scores}
    assert variation.flat(graph, dict.fromkeys(same, Spread(0, 1))) == set()
    assert variation.of_model(graph, flat).facts["node"] == 0
    assert variation.of_model(graph, {dead}) is None
    assert [n.number for n in graph.nodes if variation.of_node(graph, n, flat)] == [1, 2]
    values = [[], [1, np.inf, 2], [1, 2, np.nan], [1, np.nan, np.nan], [np.inf], [1j, 2j], [1, 2]]
    spreads = [variation.spread_of(np.array(each)) for each in values]
    assert [low < high for low, high in spreads] == [True, True, True, False, False, True, True]


def test_only_the_rows_past_the_count_are_left_out():
    net = Net()
    x, rows, count = net.input([3]), net.tensor([3], "int32"), net.tensor([], "int32")
    net.bare("NON_MAX_SUPPRESSION_V4", [x], [rows, count])
    net.outputs = [
        net.node("GATHER", [x, rows]),
        net.node("GATHER", [rows, x]),
        net.node("SUM", [rows]),
    ]
    ones, numbers = np.ones(3), [rows, *net.outputs]
    cleared = defined.cleared(net.graph(), [*numbers, count], [*[ones] * 4, np.array(2)], 0)
    assert [value.sum() for value in cleared] == [2, 2, 3, 3, 2]
    assert [value.sum() for value in defined.cleared(net.graph(), numbers, [ones] * 4, 0)] == [
        3
    ] * 4


@pytest.mark.parametrize(
    ("node", "tensor", "of_node", "of_model"),
    [
        ({}, {}, None, None),
        ({"unsupported_reason": "new"}, {}, "cannot_run", None),
        ({"may_call": (1,)}, {}, "control_flow", None),
        ({"outputs": ()}, {}, "no_output", None),
        ({"operator": "MULTINOMIAL"}, {}, "random_output", "random_node"),
        ({}, {"unsupported_reason": "new"}, "cannot_be_cut", None),
        ({}, {"element": "string"}, "unreadable_type", "unreadable_type"),
        ({}, {"element": "int4", "constant": True}, None, None),
    ],
)
def test_what_cannot_be_checked(node, tensor, of_node, of_model):
    graph = chain()
    graph = replace(graph, nodes=[replace(graph.nodes[0], **node)])
    graph = graph.updated({0: replace(graph.tensors[0], **tensor)})
    notes = (
        unsupported_reasons.of_one_kernel(graph, graph.nodes[0]),
        unsupported_reasons.of_model(graph),
    )
    assert [note and note.reason for note in notes] == [of_node, of_model]
    assert unsupported_reasons.of_model(replace(graph, outputs=()))
