"""The corners of comparing, of tolerances and of plans, on each of which some verdict turns."""

from dataclasses import replace

import numpy as np
import pytest

from delegate import Case, Tensor
from delegate.backends.execution import Execution, Placement, PlanEntry
from delegate.backends.precision import USUAL, Precision
from delegate.case import Tolerance
from delegate.check import (
    coarse_tolerance,
    defined,
    extremes,
    partitions,
    tolerance,
    variation,
    verdict,
)
from delegate.check import unsupported_reasons as why_not
from delegate.check.compare import differs, errors, fill_for
from delegate.check.test import Bound, Expected
from delegate.errors import Unsupported
from delegate.results.result import PlanStep
from delegate.workers.trace import Stage
from tests.check.test_decide import RIGHT, WHY, chain
from tests.sources.model.nets import Net, scales

NAN, SOME = np.float32([np.nan, np.nan, 4]), np.array([True, False])


def test_distances():
    assert errors(NAN, np.float32([np.nan, 1, 5])).tolist() == [0, 4, 1]
    assert errors(RIGHT, RIGHT[:2]).tolist() == [4] * 4
    assert errors(np.complex64([1j]), np.complex64([4j])).tolist() == [3]
    assert differs(np.complex128([1j]), fill_for(np.complex128([1j])), Tolerance(1)).all()
    assert not differs(SOME, np.uint8([2, 0]).view(bool), None).any()
    # A tolerance is relative to the larger of the two.
    assert not differs(np.float32([1, 2]), np.float32([2, 1]), Tolerance(0, 0.5)).any()
    assert variation.spread_of(np.float32([-1, 1])) == (-1, 1)


def test_a_missing_custom_operator_is_told_from_other_refusals():
    execution = Execution(failed_at=Stage.PREPARE, message="Encountered unresolved custom op")
    assert verdict.rejected(execution).reason == "lacks_custom_operator"


def test_a_plan_overrules_the_count_of_delegate_nodes():
    plan = [PlanEntry(None, (0,), (2,), by_default=True)]
    execution = Execution(placement=Placement.ALL, plan=plan, outputs=[[RIGHT]])
    assert (
        verdict.judge(verdict.Test(chain(2)), [Expected([RIGHT])], execution).reason
        == "took_no_node"
    )


def test_a_case_may_have_its_own_tolerance_and_only_its_first_output_is_ever_open():
    most = Tensor(np.int32([2**31 - 1]))
    case = Case("ADD", [most, most], [Tensor(np.int32([-2]))], tolerance=Tolerance(7))
    first, second = (tolerance.bound_of_case(case, n) for n in (0, 1))
    assert (first.tolerance, first.unspecified.all(), second.unspecified) == ((7, 0), True, None)


def test_widening_keeps_what_was_allowed():
    bound = Bound(Tolerance(1, 0.5), SOME)
    assert tolerance.within_steps(bound, 3).tolerance == (3, 0.5)
    assert tolerance.widened(bound, 1.0).tolerance == (2, 0.5)
    assert tolerance.widened(bound, 0.0).unspecified.tolist() == [True, False]
    assert tolerance.widened(bound, 0.0, ~SOME).unspecified.all()
    assert tolerance.widened(Bound(None), 0.0, SOME).unspecified.tolist() == [True, False]


def hybrid(weights="int8", data="float32"):
    net = Net()
    operands = [net.input([4], data), net.constant([1], weights, scales=scales(1))]
    net.node("FULLY_CONNECTED", operands)
    return net


def test_what_float16_is_allowed():
    def allowed(graph, wanted):
        return tolerance.in_float16(graph, Bound(Tolerance(1)), wanted, np.float64([1, 0]))

    assert allowed(chain(), np.int8([1, 2])).tolerance.absolute.tolist() == [2, 1]
    assert allowed(chain(), np.int8([1, 2])).unspecified is None
    assert allowed(chain(), SOME).unspecified.tolist() == [True, False]
    assert allowed(hybrid().graph(), RIGHT[:2]).tolerance.absolute.max() < 3
    assert not extremes.fed_beyond_float16(chain(fed=np.float32([1e5]), element="float64"))


def test_which_nodes_may_round_their_data():
    def composite(**weights):
        net, inside = Net(), Net()
        net.composite([net.input([4])], [4])
        inside.node("DEQUANTIZE", [inside.tensor([4], "int8", **weights)], like={"scales": None})
        return net.graph(subgraphs=[inside])

    graphs = [hybrid().graph(), hybrid(data="int8").graph(), chain()]
    graphs += [composite(constant=True, scales=scales(1)), composite(constant=True)]
    graphs = [replace(g, subgraphs=[replace(s, number=1) for s in g.subgraphs]) for g in graphs]
    assert list(map(tolerance.quantises_its_data, graphs)) == [True, False, False, True, False]
    assert why_not.of_node(graphs[-1], node := graphs[-1].nodes[0]) is None
    assert why_not.of_one_kernel(graphs[-1], node)
    assert why_not.of_node(graphs[-1], replace(node, may_call=(2,)))


def test_a_node_that_only_tflite_knows():
    def bound(graph, wanted, optimised=None):
        return tolerance.without_entry(
            graph, Expected([wanted], optimised=optimised), 0, 0 * wanted, 0
        )

    small = np.float32([0, 0, 0, 1e-3])
    assert bound(chain(), small).tolerance.absolute.min() > 1e-5
    assert bound(chain(fed=small), small).tolerance.absolute.max() < 1e-6
    each = bound(chain(), RIGHT, [RIGHT + np.float32([1e-4, 0, 0, 0])])
    assert (each.tolerance.absolute[0] > 3 * each.tolerance.absolute[1], each.unspecified) == (
        True,
        None,
    )


@pytest.mark.parametrize(("scale", "steps"), [(1, 0), (2, 1)])
def test_moved_data_is_exact_unless_its_scale_changes(scale, steps):
    net = Net()
    x = net.input([4], "int8", scales=scales(1))
    net.node("RESHAPE", [x, net.constant([4])], like={"scales": scales(scale)})
    assert (
        tolerance.bound_of(net.graph(), Expected([np.int8(RIGHT)]), 0).tolerance.absolute == steps
    )
    assert tolerance.bound_of(chain(operator="RESHAPE"), Expected([RIGHT]), 0).tolerance == (0, 0)


def test_when_a_tolerance_proves_nothing():
    def is_too_wide(graph, wanted, *bound):
        return tolerance.is_too_wide(graph, [Expected([wanted], bounds=[Bound(*bound)])])

    assert is_too_wide(chain(), RIGHT, Tolerance(), RIGHT > 1)
    assert is_too_wide(chain(element="int32"), np.int32([1, 1, 1, 9]), Tolerance(1))
    graph = chain(element="int8", scales=scales(1, -100))
    assert not is_too_wide(graph, np.int8([-99, -99, -99, 0]), Tolerance(1))
    assert not is_too_wide(graph, np.int8([2, 3, 4, 5]), Tolerance(9))
    assert is_too_wide(graph, np.int8([-98, -97, -96, -95]), Tolerance(9))


def coarsely(graph, wanted, got, precision=USUAL):
    tensors = ({**graph.tensors, 1: graph.tensors[1].holding(each)} for each in (wanted, got))
    try:
        return (
            "wrong"
            if coarse_tolerance.mismatch(graph, graph.nodes[0], *tensors, precision, WHY)
            else "right"
        )
    except Unsupported:
        return "unjudged"


def test_what_cannot_run_alone():
    assert coarsely(chain(), RIGHT[:0], RIGHT[:0]) == "right"
    assert coarsely(chain(), np.float32([0, 900, 900]), np.float32([0.5, 900, 900])) == "right"
    assert coarsely(chain(), RIGHT, RIGHT + 1.5, Precision(float16=True)) == "wrong"
    assert coarsely(chain(element="int32"), np.int32([1]), np.int32([2])) == "wrong"
    net, inside = Net(), Net()
    net.composite([net.input([4], values=(RIGHT,))], [4])
    inside.node("NEG", [inside.input([4])])
    assert coarsely(net.graph(subgraphs=[inside]), RIGHT, -RIGHT) == "wrong"


def test_the_rows_past_a_count_that_is_no_output():
    net = Net()
    x, rows = net.input([3]), net.tensor([3], "int32")
    net.bare("NON_MAX_SUPPRESSION_V4", [x], [rows, net.tensor([], "int32", values=(np.array(1),))])
    halves = [net.tensor([3]), net.tensor([], "int32", values=(np.array(0),))]
    net.bare("SPLIT", [x], halves)
    numbers = [net.node("CAST", [rows]), halves[0]]
    assert [v.sum() for v in defined.cleared(net.graph(), numbers, [np.ones(3)] * 2, 0)] == [1, 3]


def steps(graph, *plan):
    found = partitions.steps(graph, Execution(placement=Placement.SOME, plan=list(plan)))
    return [(step.delegated, step.subgraph, *step.nodes) for step in found]


def test_which_nodes_a_partition_holds():
    first, last = PlanEntry(None, (0,), (2,)), PlanEntry(None, (3,), (5,))
    found = steps(chain(5), first, PlanEntry(2, (2,), (3,)), last)
    assert found == [(True, 0, 0, 1), (False, 0, 2), (True, 0, 3, 4)]
    whole = PlanEntry(None, (0,), (2,))
    assert steps(replace(chain(2), file="", number=3), whole) == [(True, 3, 0, 1)]
    assert steps(replace(chain(2), number=3), whole._replace(subgraph=3)) == [(True, 3, 0, 1)]
    assert not partitions.on_own_kernels(PlanStep(False, (0,), by_default=True))


def test_a_subgraph_counts_only_if_tflite_calls_it():
    net = Net()
    net.composite([net.composite([net.node("NEG", [net.input([4])])], [4])], [4])
    graph = replace(net.graph(), subgraphs=[replace(chain(2), number=1)])
    head, inner = PlanEntry(None, (0,), (1,)), PlanEntry(None, (0,), (2,), subgraph=1)
    calls = PlanEntry(1, (1,), (2,)), PlanEntry(2, (2,), (3,))
    assert steps(graph, head, *calls, inner) == [(True, 0, 0), (False, 0, 1, 2), (True, 1, 0, 1)]
    assert steps(graph, PlanEntry(None, (0,), (3,)), inner) == [(True, 0, 0, 1, 2)]
    # TFLite may put a composite's own nodes in its place, under new numbers.
    assert steps(graph, head, PlanEntry(7, (1,), (3,)))[:2] == [(True, 0, 0), (False, 0, 1, 2)]
    assert steps(graph, head, calls[0], PlanEntry(None, (2,), (3,)))[1:3] == [
        (False, 0, 1),
        (True, 0, 2),
    ]
