"""The models in examples/, which the manual's commands run on."""

import tempfile
from pathlib import Path

from delegate.graph import writer
from tests.sources.model import nets


def attention():
    """Node 3 multiplies what node 2 has transposed by itself, which LiteRT's XNNPACK gets wrong."""
    net = nets.Net()
    x = net.reshape(net.convolution(net.input([1, 32, 32, 4]), 32), [32, 32, 32])
    turned = net.node("TRANSPOSE", [x, net.constant([1, 0, 2])])
    scores = net.node("BATCH_MATMUL", [turned, turned], table="BatchMatMulOptions")
    net.node("MEAN", [scores, net.constant([0, 1])], [32], "ReducerOptions")
    return net


def decoder():
    """One head of attention over a cache of 256 positions, under litert-torch's names."""
    net = nets.Net()
    token, position = (
        net.input([1, 1], "int32", name="tokens"),
        net.input([1], "int32", name="input_pos"),
    )
    mask, cache = net.input([1, 1, 256], name="mask"), net.input([1, 256, 16], name="kv_cache_k_0")
    x = net.node("GATHER", [net.weights(50, 16), token], [1, 1, 16], "GatherOptions")
    start = net.node("PAD", [position, net.constant([[1, 1]])], [3], "PadOptions")
    cache = net.node("DYNAMIC_UPDATE_SLICE", [cache, x, start], like={"name": "kv_cache_k_0"})
    scores = net.node(
        "BATCH_MATMUL", [x, cache], [1, 1, 256], "BatchMatMulOptions", {"adj_y": True}
    )
    shares = net.node(
        "SOFTMAX", [net.binary("ADD", scores, mask)], None, "SoftmaxOptions", {"beta": 0.2}
    )
    x = net.node("BATCH_MATMUL", [shares, cache], [1, 1, 16], "BatchMatMulOptions")
    options = "FullyConnectedOptions", {"keep_num_dims": True}
    operands = [x, net.weights(50, 16), net.weights(50)]
    logits = net.node(
        "FULLY_CONNECTED", operands, [1, 1, 50], *options, {"name": "logits"}, version=5
    )
    net.outputs = [logits, cache]
    with tempfile.TemporaryDirectory() as folder:
        return nets.signatures(Path(folder, "m.tflite"), decode=net).read_bytes()


EXAMPLES = {
    "examples/decoder.tflite": decoder,
    "examples/attention.tflite": lambda: writer.write(attention().graph()),
    "examples/keypoints.tflite": lambda: writer.write(nets.keypoints().graph()),
}
