"""A user's model as a source of jobs: one for each node, and one for the whole."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from delegate.check import obstacles
from delegate.engine.graph_job import GraphJob
from delegate.engine.job import refusal
from delegate.graph.graph import Graph, cut
from delegate.sources.model_values import Observed
from delegate.sources.naming import slug

WHOLE = "whole model"
_INVENTED = "its inputs stem from made-up values, since an earlier node could not run"
_NO_CASE = refusal("a piece of a model is no case")


def jobs(observed: Observed, path: Path, inputs: Sequence[Path]) -> list[GraphJob]:
    graph, label = observed.graph, slug(path.stem)
    flags = (word for given in inputs for word in ("--input", str(given)))
    origin = ("model", f"./{path}" if str(path).startswith("-") else str(path), *flags)
    nodes = [
        GraphJob(
            f"{label}/{node.number}.{slug(node.label)}",
            path.stem,
            f"node {node.number} {node.label}",
            node.label,
            _NO_CASE,
            origin,
            # Only so that a fault in many like nodes is not confirmed in a new process for each.
            generated=True,
            node=node.number,
            graph=_with_answers(cut(graph.tensors, [node]), observed),
            obstacle=observed.obstacles.get(node.number) or obstacles.of_node(graph, node),
            remark=_INVENTED if observed.invented.intersection(node.operands) else "",
        )
        for node in graph.nodes
    ]
    whole = GraphJob(
        f"{label}/whole",
        path.stem,
        WHOLE,
        WHOLE,
        _NO_CASE,
        origin,
        graph=_with_answers(graph, observed),
        obstacle=observed.whole_obstacle or obstacles.of_model(graph),
    )
    return [*nodes, whole]


def _with_answers(graph: Graph, observed: Observed) -> Graph:
    """Spares the reference kernels a second run, unless state that others share has a part."""
    has_state = any(edge.variable for edge in graph.tensors.values())
    return replace(graph, answered=observed.answers.issuperset(graph.outputs) and not has_state)
