"""A user's model as a source of jobs: one for each node, and one for the whole."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from delegate.check import obstacles
from delegate.check.test import Test
from delegate.engine.job import Job, given
from delegate.graph.graph import Graph, cut
from delegate.sources.model_values import Observed
from delegate.sources.naming import slug

WHOLE = "whole model"
_INVENTED = "its inputs stem from random values, since an earlier node could not run"


def jobs(observed: Observed, path: Path, inputs: Sequence[Path]) -> list[Job]:
    graph, label = observed.graph, slug(path.stem)
    flags = (word for each in inputs for word in ("--input", str(each)))
    origin = ("model", f"./{path}" if str(path).startswith("-") else str(path), *flags)
    found = []
    for node in graph.nodes:
        test = Test(
            _with_answers(cut(graph.tensors, [node]), observed),
            private=True,
            remark=_INVENTED if observed.invented.intersection(node.operands) else "",
            obstacle=observed.obstacles.get(node.number) or obstacles.of_node(graph, node),
        )
        job_id, name = (
            f"{label}/{node.number}.{slug(node.label)}",
            f"node {node.number} {node.label}",
        )
        job = Job(job_id, path.stem, name, node.label, given(test), origin)
        found.append(replace(job, generated=True, node=node.number))
    obstacle = observed.whole_obstacle or obstacles.of_model(graph)
    whole = Test(_with_answers(graph, observed), private=True, obstacle=obstacle)
    return [*found, Job(f"{label}/whole", path.stem, WHOLE, WHOLE, given(whole), origin)]


def _with_answers(graph: Graph, observed: Observed) -> Graph:
    """Spares the reference kernels a second run, unless state that others share has a part."""
    has_state = any(spec.variable for spec in graph.tensors.values())
    return replace(graph, answered=observed.answers.issuperset(graph.outputs) and not has_state)
