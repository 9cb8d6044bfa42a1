"""What in a model itself explains a verdict: broken quantisation, and shapes set at run time."""

import numpy as np

from delegate.graph.graph import Graph, Node, TensorSpec
from delegate.graph.random_data import SHAPE_OPERANDS
from delegate.operators import READ_ONLY_SHAPES
from delegate.results.reasons import Note, Reason

# The positions of the data, the weights and the bias.
_WEIGHTED = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), (0, 1, 2)),
    "TRANSPOSE_CONV": (2, 1, 3),
}
# For int8 outputs: the scale and the zero point.
_FIXED_OUTPUTS = {
    "LOGISTIC": (1 / 256, -128),
    "SOFTMAX": (1 / 256, -128),
    "LOG_SOFTMAX": (16 / 256, 127),
    "TANH": (1 / 128, 0),
    "L2_NORMALIZATION": (1 / 128, 0),
}
# Their kernels work on stored values, whatever the output's scale says.
_KEEP_THEIR_SCALE = (
    *("AVERAGE_POOL_2D", "BATCH_TO_SPACE_ND", "GATHER", "MAX_POOL_2D", "PAD", "PADV2", "RESHAPE"),
    *("RESIZE_BILINEAR", "SLICE", "SPACE_TO_BATCH_ND", "SPACE_TO_DEPTH", "SQUEEZE", "TRANSPOSE"),
)
_SHAPE_FOLLOWS_VALUES = ("UNIQUE", "WHERE")
# Converters round scales, by far less than this.
_SCALE_TOLERANCE = 0.01


def broken_rule(graph: Graph, node: Node) -> Note | None:
    """By TFLite's specification of 8-bit quantisation."""
    problem = _broken(graph, node) if node.operands and node.results else None
    return problem and Reason.BROKEN_RULE.note(problem, node=node.number)


def _broken(graph: Graph, node: Node) -> Note | None:
    specs = [graph.tensors.get(number) for number in (*node.inputs, -1, -1, -1)]
    first, output = graph.tensors[node.operands[0]], graph.tensors[node.results[0]]
    if node.operator in _WEIGHTED:
        return _broken_weights(*(specs[position] for position in _WEIGHTED[node.operator]))
    if not (first.scales and output.scales):
        return None
    found = float(output.scales.scale[0]), int(output.scales.zero_point[0])
    wanted = _FIXED_OUTPUTS.get(node.operator) if output.element == "int8" else None
    if node.operator in _KEEP_THEIR_SCALE:
        wanted = float(first.scales.scale[0]), int(first.scales.zero_point[0])
    if not wanted or (
        np.isclose(found[0], wanted[0], _SCALE_TOLERANCE, 0) and found[1] == wanted[1]
    ):
        return None
    return Reason.OUTPUT_SCALE.note(
        scale=f"{found[0]:.4g}",
        zero_point=found[1],
        operator=node.operator,
        needed_scale=f"{wanted[0]:.4g}",
        needed_zero_point=wanted[1],
    )


def _broken_weights(
    data: TensorSpec | None, weights: TensorSpec | None, bias: TensorSpec | None
) -> Note | None:
    if not (data and data.scales and weights and weights.scales):
        return None
    if weights.element == "int8" and weights.constant and weights.scales.zero_point.any():
        return Reason.WEIGHTS_ZERO_POINT.note()
    if not (bias and bias.scales):
        return None
    if bias.scales.zero_point.any():
        return Reason.BIAS_ZERO_POINT.note()
    product, scale = data.scales.scale[0] * weights.scales.scale, bias.scales.scale
    if 1 not in (product.size, scale.size) and product.size != scale.size:
        return Reason.BIAS_SCALE_COUNT.note(count=scale.size, needed=product.size)
    product, scale = np.broadcast_arrays(product, scale)
    if not (off := np.flatnonzero(~np.isclose(scale, product, _SCALE_TOLERANCE, 0))).size:
        return None
    return Reason.BIAS_SCALE.note(scale=f"{scale[off[0]]:.4g}", needed=f"{product[off[0]]:.4g}")


class RunTimeShapes:
    """Why a node's shapes are known only at run time. Most delegates need them beforehand."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._own: dict[int, Note] = {}
        # TFLite prepares no node after this one until it has run.
        self._first: Node | None = None
        makers = {number: node for node in graph.nodes for number in node.results}
        # What TFLite computes from constants and static shapes, while it prepares.
        folded = {number for number, spec in graph.tensors.items() if spec.constant}
        for node in graph.nodes:
            positions = SHAPE_OPERANDS.get(node.operator, ())
            deciding = [n for p, n in enumerate(node.inputs) if p in positions and n >= 0]
            if open_ones := [n for n in deciding if not graph.tensors[n].constant]:
                maker = makers.get(open_ones[0])
                self._own[node.number] = (
                    Reason.SHAPE_FROM_NODE.note(node=maker.number, label=maker.label)
                    if maker
                    else Reason.SHAPE_FROM_INPUT.note()
                )
            elif node.operator in _SHAPE_FOLLOWS_VALUES:
                self._own[node.number] = Reason.SHAPE_FROM_VALUES.note()
            if node.operator in _SHAPE_FOLLOWS_VALUES or not folded.issuperset(deciding):
                self._first = self._first or node
            if node.operator in READ_ONLY_SHAPES or folded.issuperset(node.operands):
                folded.update(node.results)

    def of_node(self, node: Node) -> Note | None:
        is_later = self._first and self._first.number < node.number
        return self._own.get(node.number) or (self.of_model() if is_later else None)

    def of_model(self) -> Note | None:
        node = self._first or next((n for n in self._graph.nodes if n.number in self._own), None)
        if not node:
            return None
        return Reason.AT_NODE.note(self._own[node.number], node=node.number, label=node.label)
