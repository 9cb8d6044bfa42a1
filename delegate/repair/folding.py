"""Storing as constants what a model computes from constants and fixed shapes alone."""

import math
from dataclasses import replace

from delegate.check import unsupported_reasons
from delegate.graph.graph import Graph, Node
from delegate.graph.random_data import SHAPE_OPERANDS
from delegate.graph.replacement import Replacement, has_fixed_shape, only_if
from delegate.operators import READ_ONLY_SHAPES, registry


def folded(graph: Graph, node: Node) -> list[Replacement]:
    """The node if it is constant, and the constant nodes that lead to it. Raises NotApplicable.

    The graph's tensors must hold what the reference kernels gave.
    """
    makers, edits = _constant_makers(graph), {}
    waiting = [*node.results, *node.operands]
    while waiting:
        if (maker := makers.get(waiting.pop())) and maker.number not in edits:
            edits[maker.number] = edit = Replacement(graph, maker)
            for number in maker.results:
                spec = graph.tensors[number]
                edit.tensors[number] = replace(spec, values=(spec.value(),), constant=True)
            waiting += maker.operands
    only_if(edits)
    return list(edits.values())


def _constant_makers(graph: Graph) -> dict[int, Node]:
    """The nodes whose results are the same for any input, by those results."""
    constant = {number for number, spec in graph.tensors.items() if spec.constant}
    fixed = constant | {n for n in graph.inputs if has_fixed_shape(graph.tensors[n])}
    makers = {}
    for node in graph.nodes:
        results = [graph.tensors[number] for number in node.results]
        deciding = {
            n for p, n in enumerate(node.inputs) if p in SHAPE_OPERANDS.get(node.operator, ())
        }
        # Of an operator that has no entry, it is not known what its output's shape follows from.
        is_static = node.operator in registry() and constant.issuperset(deciding)
        if is_static and fixed.issuperset(node.operands) and all(map(has_fixed_shape, results)):
            fixed.update(node.results)
        known = fixed if node.operator in READ_ONLY_SHAPES else constant
        if not known.issuperset(node.operands) or unsupported_reasons.of_one_kernel(graph, node):
            continue
        can_be_stored = all(spec.values and math.prod(spec.shape) for spec in results)
        if can_be_stored and not node.custom_name and not set(node.results) & set(graph.outputs):
            makers.update(dict.fromkeys(node.results, node))
            constant.update(node.results)
            fixed.update(node.results)
    return makers
