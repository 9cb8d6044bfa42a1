"""A kernel may unpack weights, or round its data to match them. Neither is a fault."""

import numpy as np
import pytest

from tests.sources.model.nets import Net, scales

pytest.importorskip("ai_edge_litert")


def dense_over(net, x, form):
    values = net.random.integers(-127, 128, (32, 64))
    weights = net.constant(values, "int8", scales=scales(0.01))
    if form == "float16":
        weights = net.constant(values / 100, "float16")
    if form != "int8":
        like = {"element": "float32", "scales": None}
        weights = net.node("DEQUANTIZE", [weights], like=like, version=3)
    operands = [x, weights, net.weights(32)]
    return net.node("FULLY_CONNECTED", operands, [2, 32], "FullyConnectedOptions", version=3)


@pytest.mark.parametrize("backend", ["builtin", "XNNPACK"])
@pytest.mark.parametrize("form", ["float16", "int8", "dequantised int8"])
@pytest.mark.parametrize("in_composite", [False, True])
def test_they_raise_no_alarm(tmp_path, check, backend, form, in_composite):
    net, inside = Net(), Net()
    x = net.node("TANH", [net.input([2, 64])])
    dense_over(inside, inside.input([2, 64]), form)
    x = net.composite([x], [2, 32]) if in_composite else dense_over(net, x, form)
    net.dense(x, 4)
    model = net.save(tmp_path / "m.tflite", None, [inside] * in_composite)
    results = check(model, backend=backend)
    assert not [result.detail for result in results if result.verdict.fails()]
    assert results[-1].verdict in ("pass", "fallback"), results[-1].detail
    assert results[-1].outputs[0].cosine > 0.999


@pytest.mark.parametrize("backend", ["builtin", "XNNPACK"])
def test_int2_weights_are_right(tmp_path, check, backend):
    net = Net()
    packed = net.random.integers(0, 256, 64, np.uint8)
    quantised = {"values": (packed,), "constant": True, "scales": scales([0.1] * 4)}
    operands = [net.input([4, 64]), net.tensor([4, 64], "int2", **quantised), -1]
    net.node("FULLY_CONNECTED", operands, [4, 4], "FullyConnectedOptions", version=12)
    node, whole = check(net.save(tmp_path / "m.tflite"), backend=backend)
    assert (node.verdict, whole.verdict) == ("pass", "pass")
