"""Each tolerance lets through what it says, and nothing a little further off."""

import numpy as np
import pytest

from delegate import Case, Tensor
from delegate.backends.precision import USUAL
from delegate.check import coarse_tolerance, extremes, tolerance
from delegate.check.test import Bound, Expected
from delegate.check.verdict import first_mismatch
from delegate.errors import Unsupported
from delegate.operators.accuracy import ARM_FLOAT32
from tests.sources.model.nets import CONVOLUTION, Net, scales


def chain(*operators, element="float32", **more):
    net = Net()
    x = net.input([2], element, **more)
    net.tensors[x] = net.tensors[x].holding(np.zeros(2, element))
    for operator in operators:
        x = net.node(operator, [x])
    return net.graph()


def passes(graph, expected, actual):
    return not first_mismatch(graph, [expected], [[np.array(actual, expected.outputs[0].dtype)]])


@pytest.mark.parametrize(
    ("element", "wanted", "near", "far"),
    [
        ("float32", [1000, 1], [1000.011, 1], [1000.013, 1]),
        ("float32", [1000, 0], [1000, 1.1e-5], [1000, 1.3e-5]),
        ("float32", [1e-6, 0], [1e-6, 1.1e-11], [1e-6, 1.3e-11]),
        ("float16", [1024, 1], [1025, 1], [1026, 1]),
        ("qint8", [5, 0], [6, -1], [7, 0]),
        ("int32", [5, 0], [5, 0], [6, 0]),
    ],
)
@pytest.mark.parametrize("operators", [["TANH", "NEG"], ["NO_ENTRY"]])
def test_what_a_model_gets_before_anything_is_measured(operators, element, wanted, near, far):
    more = {"scales": scales(0.1)} if element[0] == "q" else {}
    graph = chain(*operators, element=element.removeprefix("q"), **more)
    expected = Expected([np.array(wanted, element.removeprefix("q"))])
    assert (passes(graph, expected, near), passes(graph, expected, far)) == (True, False)


def test_nodes_that_only_move_data_get_nothing():
    graph = chain("RESHAPE", "TRANSPOSE", element="int8", scales=scales(0.1))
    assert not passes(graph, Expected([np.int8([5, 0])]), [6, 0])


@pytest.mark.parametrize(
    ("type", "wanted", "near", "far"),
    [("float32", 3, 3.000047, 3.000049), ("float16", 1024, 1025, 1026), ("int32", 3, 3, 4)],
)
def test_the_usual_rule_of_a_case(type, wanted, near, far):
    value = np.array([wanted, wanted], type)
    expected = Expected([value], Case("NO_ENTRY", [Tensor(value)], [Tensor(value)]))
    graph = chain("NO_ENTRY", element=type)
    assert passes(graph, expected, [wanted, near])
    assert not passes(graph, expected, [wanted, far])


def measured(graph, wanted, optimised, terms=(0, 0)):
    expected = Expected([wanted], optimised=[np.array(optimised, wanted.dtype)])
    bound = tolerance.without_entry(graph, expected, 0, np.array(terms), np.zeros(2))
    return expected._replace(bounds=[bound])


def test_an_element_is_allowed_the_rounding_of_its_own_terms():
    graph = chain("NO_ENTRY")
    expected = measured(graph, np.float32([0, 0]), [0, 0], terms=[1000, 1])
    assert passes(graph, expected, [0.011, 1.1e-5])
    assert not passes(graph, expected, [0.013, 0])
    assert not passes(graph, expected, [0, 1.3e-5])


def test_a_small_spread_between_tflites_kernels_is_allowed():
    graph = chain("NO_ENTRY", element="int8", scales=scales(0.1))
    expected = measured(graph, np.int8([0, 0]), [3, 0])
    assert (passes(graph, expected, [0, 4]), passes(graph, expected, [0, 5])) == (True, False)


def test_where_tflites_kernels_disagree_grossly_nothing_decides():
    graph = chain("NO_ENTRY", element="int8", scales=scales(0.1))
    expected = measured(graph, np.int8([0, 0]), [40, 0])
    assert passes(graph, expected, [40, 0])
    assert extremes.dispute(graph, [expected], [[np.int8([40, 0])]]).facts == {
        "count": 1,
        "size": 2,
    }
    assert not extremes.dispute(graph, [expected], [[np.int8([1, 0])]])
    assert not passes(graph, expected, [40, 2])


def test_float16_is_allowed_two_epsilons_for_float32s_hundred():
    graph, wanted = chain("NEG"), np.float32([1023, 0])
    bound = tolerance.in_float16(graph, Bound(ARM_FLOAT32), wanted, np.zeros(2))
    expected = Expected([wanted], bounds=[bound])
    assert passes(graph, expected, [1024.9, 0.0019])
    assert not passes(graph, expected, [1025.1, 0])
    assert not passes(graph, expected, [1023, 0.0021])


def product(operator, data, weights):
    """The same sums of products as each operator spells them, and that case's answer."""
    wanted = (data.astype(np.float64) @ weights.T).astype(np.float32)
    if operator == "CONV_2D":
        data, weights, wanted = data[None, None], weights[:, None, None], wanted[None, None]
    operands = [Tensor(data), Tensor(weights.T if operator == "BATCH_MATMUL" else weights)]
    options = CONVOLUTION if operator == "CONV_2D" else {}
    return Case(operator, operands, [Tensor(wanted)], options=options), wanted


@pytest.mark.parametrize("operator", ["BATCH_MATMUL", "FULLY_CONNECTED", "CONV_2D"])
@pytest.mark.parametrize(("terms", "too_far"), [(128, 1.015), (512, 1.027), (4096, None)])
def test_a_float16_sum_may_round_at_each_product_but_not_lose_terms(operator, terms, too_far):
    random = np.random.default_rng(0)
    data, weights = (random.uniform(0, 1, (16, terms)).astype(np.float32) for _ in "dw")
    if not too_far:
        data[:] = weights[:] = 1  # The sum stops growing at 2,048.
    sums = np.zeros((16, 16), np.float16)
    for term in range(terms):
        sums += np.outer(data[:, term].astype(np.float16), weights[:, term].astype(np.float16))
    graph, (case, wanted) = chain(operator), product(operator, data, weights)
    bound = tolerance.in_float16(graph, tolerance.bound_of_case(case), wanted, 0 * wanted, case)
    expected = Expected([wanted], bounds=[bound])
    assert passes(graph, expected, sums.reshape(wanted.shape)) == bool(too_far)
    assert not passes(graph, expected, wanted * (too_far or 1.04))


@pytest.mark.parametrize(
    ("input_off", "output_off", "verdict"),
    [(0, 1, "right"), (0, 2, "doubt"), (0, 33, "wrong"), (2, 64, "doubt"), (2, 65, "wrong")],
)
def test_what_cannot_run_alone_is_right_only_near_and_wrong_only_far(
    input_off, output_off, verdict
):
    graph = chain("NO_ENTRY", element="int8", scales=scales(0.1))
    wanted, got = (
        {n: graph.tensors[n].holding(np.int8([0, off])) for n, off in enumerate(offs)}
        for offs in ([0, 0], [input_off, output_off])
    )
    try:
        found = (
            "wrong"
            if coarse_tolerance.mismatch(graph, graph.nodes[0], wanted, got, USUAL, "")
            else "right"
        )
    except Unsupported:
        found = "doubt"
    assert found == verdict
