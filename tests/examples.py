"""The models in examples/, which the manual's commands run on."""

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


EXAMPLES = {
    "examples/attention.tflite": lambda: writer.write(attention().graph()),
    "examples/keypoints.tflite": lambda: writer.write(nets.keypoints().graph()),
}
