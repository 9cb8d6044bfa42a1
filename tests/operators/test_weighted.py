import numpy as np
import pytest

from delegate.case import Case, Quantisation, Tensor
from delegate.errors import InvalidCase, Unsupported
from delegate.operators.shared import numerics, weighted
from delegate.operators.shared.draw import Draw


def sums(data, weights):
    return data @ weights.T


def drawn(terms, **point):
    point = {"type": "float32", "bias": "constant", **point}
    draw = Draw("a case", point)
    operands, output = weighted.drawn(point, draw, (4, terms), (16, terms), 0, terms)
    return operands, Case("FULLY_CONNECTED", operands, [output])


@pytest.mark.parametrize("terms", [1, 27, 4608])
@pytest.mark.parametrize("type", ["qint8", "quint8", "qint16"])
def test_quantised_sums_fill_their_range_and_seldom_saturate(type, terms):
    operands, case = drawn(terms, type=type, weights="per_channel")
    values, bounds = weighted.result(case, operands, sums), np.iinfo(type[1:])
    assert np.isin(values, [bounds.min, bounds.max]).mean() < 0.1
    assert np.ptp(values.astype(int)) > (bounds.max - bounds.min) / 4


@pytest.mark.parametrize(
    ("weights", "terms"), [("per_tensor", 3), ("per_tensor", 4608), ("hybrid", 27)]
)
def test_a_running_float32_sum_passes_and_a_missing_term_does_not(weights, terms):
    operands, _ = drawn(terms, weights=weights, bias="absent")
    products = numerics.real(operands.source)[:, None] * numerics.real(operands.weights)
    allowed = weighted.tolerance(operands, sums, terms).absolute
    running = products.astype(np.float32).cumsum(-1)[..., -1]
    assert (abs(running - products.sum(-1)) <= allowed).all()
    assert (abs(products[..., -1]) > allowed).mean() > 0.5


def test_small_results_beside_large_ones_have_a_small_tolerance():
    source, weights = Tensor(np.float32([[1, 1]])), Tensor(np.float32([[4000, 0], [0, 1e-6]]))
    operands = weighted.Operands(source, weights, None)
    assert weighted.tolerance(operands, sums, 2).absolute[0, 1] < 1e-10
    assert weighted.tolerance(operands, sums, 2, tiled=(1,)).absolute.min() > 0.01


def test_forms_that_the_reference_does_not_model_are_refused():
    operands, case = drawn(3, type="qint8")
    with pytest.raises(InvalidCase, match="bias's scale"):
        weighted.result(
            case, operands._replace(bias=Tensor(operands.bias.data, Quantisation(1.0))), sums
        )
    with pytest.raises(Unsupported, match="qint8 data with float32 weights"):
        weighted.result(case, operands._replace(weights=drawn(3)[0].weights), sums)
