"""The model that another was compiled or edited from, and giving both the same inputs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from delegate.errors import InputError
from delegate.graph import reader
from delegate.graph.graph import Graph


def of(entries: Sequence[Graph], path: Path) -> dict[int, Graph]:
    """For each of these subgraphs, the one of that file with the same signature."""
    theirs = reader.read(path).entries()
    by_key = {each.signature_key: each for each in theirs}
    found = {}
    for entry in entries:
        key = entry.signature_key
        if not (original := by_key.get(key, None if entry.number else theirs[0])):
            raise InputError(f"{path}: it lacks the model's signature {key!r}")
        for side in ("inputs", "outputs"):
            wanted, has = (_forms(graph, getattr(graph, side)) for graph in (entry, original))
            if wanted != has:
                of_key = f" in {key!r}" * (len(entries) > 1)
                raise InputError(
                    f"{path}: its {side}{of_key} are {has}, and the model's are {wanted}"
                )
        found[entry.number] = original
    return found


def _forms(graph: Graph, numbers: Sequence[int]) -> str:
    specs = map(graph.tensors.__getitem__, numbers)
    return ", ".join(f"{s.element}{list(s.shape_signature or s.shape)}" for s in specs)


def fed_alike(graph: Graph, model: Graph) -> Graph:
    """With the values of `model`'s inputs."""
    pairs = zip(graph.inputs, model.inputs, strict=True)
    resized = [ours for ours, theirs in pairs if theirs in model.resized]
    return replace(_copied(graph, graph.inputs, model, model.inputs), resized=resized)


def answered_alike(graph: Graph, model: Graph) -> Graph:
    """With the values of its outputs too."""
    return _copied(fed_alike(graph, model), graph.outputs, model, model.outputs)


def _copied(graph: Graph, ours: Sequence[int], model: Graph, theirs: Sequence[int]) -> Graph:
    specs = zip(ours, map(model.tensors.__getitem__, theirs), strict=True)
    return graph.updated(
        {n: replace(graph.tensors[n], values=spec.values, shape=spec.shape) for n, spec in specs}
    )
