"""`--input` and `--shape`: the user's own values for a model's inputs, as samples.

A sample is what one invoke gets. Files fill one sample after another.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from delegate import limits
from delegate.case import Array
from delegate.errors import InputError, Unsupported
from delegate.graph import decoder, metadata
from delegate.graph.graph import Graph, Stored, TensorSpec
from delegate.graph.random_data import Maker
from delegate.sources.model import input_files, input_values, steps
from delegate.sources.model.feeding import MOST_INVOKES, Feeding
from delegate.sources.model.input_files import Given
from delegate.sources.model.store import Store

_MOST_NAMED = 8


class Fed(NamedTuple):
    graph: Graph
    # The files of each sample.
    samples: Sequence[str] = ()
    # How values were resized or scaled, and which were seeded.
    notes: Sequence[str] = ()
    # The subgraph that the samples are for.
    entry: int = 0
    # By subgraph: the inputs that --shape names.
    fixed: Mapping[int, Sequence[int]] = {}


class Misfit(InputError):
    """The files may be meant for another of several models."""


def fed(model: Graph, feeding: Feeding, resources: contextlib.ExitStack) -> Fed:
    """`--input` is for the chosen signature or else the first, and `--shape` for any."""
    entries = model.entries()
    chosen = next((e for e in entries if feeding.signature in ("", e.signature_key)), None)
    if not chosen:
        keys = ", ".join(entry.signature_key for entry in entries) or "none"
        raise Misfit(f"--signature: the model has no {feeding.signature!r}; it has {keys}")
    for name in feeding.shapes:
        if all(_input_named(each, name) is None for each in entries):
            raise Misfit(f"--shape: the model has no input named {name!r}: {_needs(model)}")
    if problem := steps.check_pairs(model, feeding.carry):
        raise Misfit(problem)
    named = {e.number: [_input_named(e, name) for name in feeding.shapes] for e in entries}
    fixed = {number: [n for n in own if n is not None] for number, own in named.items()}
    graphs = [model, *model.subgraphs]
    graphs = [_with_shapes(g, feeding.shapes) if g.number in fixed else g for g in graphs]
    files, notes = _given(feeding)
    found = Fed(graphs[chosen.number])
    if files:
        whole = found.graph
        carried = decoder.carried(whole, whole, feeding.carry) if feeding.carry else ()
        free = replace(whole, inputs=[n for n in whole.inputs if n not in carried])
        found = _with_inputs(free, files, feeding, Store(resources))
        found = found._replace(graph=replace(found.graph, inputs=whole.inputs))
    graphs[chosen.number] = found.graph
    model = replace(graphs[0], subgraphs=graphs[1:])
    return Fed(model, found.samples, [*notes, *found.notes], chosen.number, fixed)


def _given(feeding: Feeding) -> tuple[list[Path | list[Given]], list[str]]:
    """Each file, or the arrays that stand for one; and what was passed over."""
    found: list[Path | list[Given]] = []
    notes = []
    for number, item in enumerate(feeding.inputs):
        if isinstance(item, Path):
            paths, others = input_files.in_folder(item) if item.is_dir() else ([item], [])
            if len(found) + len(paths) > MOST_INVOKES:
                raise InputError(f"{item}: more inputs than the limit of {MOST_INVOKES:,}")
            found += paths
            notes += [f"not read, as no input: {_listed(list(map(str, others)))}"] * bool(others)
        else:
            arrays = item if isinstance(item, Mapping) else {"": item}
            source = f"inputs[{number}]"
            if not arrays:
                raise InputError(f"{source}: it holds no array")
            found.append([Given(source, "array", np.asarray(a), key) for key, a in arrays.items()])
    return found, notes


def _with_shapes(graph: Graph, shapes: Mapping[str, Sequence[int]]) -> Graph:
    """Those of the shapes that name an input of this graph."""
    tensors = {}
    for name, shape in shapes.items():
        if (number := _input_named(graph, name)) is None:
            continue
        spec = graph.tensors[number]
        wanted = spec.shape_signature or spec.shape
        pairs = zip(wanted, shape, strict=False)
        if len(wanted) != len(shape) or any(w not in (-1, n) or n < 1 for w, n in pairs):
            raise Misfit(f"--shape: {_need(graph, number)}, not {list(shape)}")
        try:
            limits.check_tensor(
                shape, spec.dtype.itemsize if spec.dtype else 1, limits.MODEL_TENSOR_BYTES
            )
        except Unsupported as problem:
            raise InputError(f"--shape: {problem}") from None
        tensors[number] = replace(spec, shape=tuple(shape))
    return _updated(graph, tensors)


def _updated(graph: Graph, tensors: Mapping[int, TensorSpec]) -> Graph:
    resized = [n for n, spec in tensors.items() if spec.shape != graph.tensors[n].shape]
    return replace(graph.updated(tensors), resized=[*graph.resized, *resized])


def _with_inputs(
    graph: Graph, files: Sequence[Path | list[Given]], feeding: Feeding, store: Store
) -> Fed:
    """One sample at a time is in memory."""
    wishes = metadata.read(Path(graph.file)) if graph.file else metadata.Metadata()
    values: dict[int, list[Stored]] = defaultdict(list)
    treated: dict[tuple[int, str], list[str]] = defaultdict(list)
    names, seeded, maker = [], set(), Maker(graph, feeding.seed)
    read = (input_files.read(file) if isinstance(file, Path) else file for file in files)
    for invoke, sample in enumerate(_samples(graph, read)):
        for number in graph.inputs:
            if given := sample.get(number):
                wish = wishes.of_input(-1 if graph.number else graph.inputs.index(number))
                value, treatment = _fitted(graph, number, given, feeding, wish)
                treated[number, treatment].append(given.source)
            elif graph.tensors[number].dtype is None:
                continue
            else:
                value = maker.value(number, invoke=invoke)
                seeded.add(number)
            values[number].append(store.put(value))
        names.append(", ".join(dict.fromkeys(given.source for given in sample.values())))
    resized = [n for n, own in values.items() if {v.shape for v in own} != {graph.tensors[n].shape}]
    specs = {n: graph.tensors[n].holding_stored(own) for n, own in values.items()}
    graph = replace(graph.updated(specs), resized=[*graph.resized, *resized])
    notes = [
        f"{_title(graph, n)} from {_listed(sources)}: {how}"
        for (n, how), sources in treated.items()
        if how
    ]
    notes += [f"{_title(graph, n)} is seeded where it is not given" for n in sorted(seeded)]
    return Fed(graph, names, notes)


def _samples(graph: Graph, files: Iterable[Sequence[Given]]) -> Iterator[dict[int, Given]]:
    """A file starts a new sample when the one in hand has no room for it."""
    sample: list[Given] = []
    for file in files:
        if sample and _placed(graph, [*sample, *file]) is None:
            yield _placed(graph, sample) or {}
            sample = []
        sample += file
        if _placed(graph, sample) is None:
            count = f"{len(file)} array{'s' * (len(file) != 1)}"
            what = count if file[0].kind in ("array", "bytes") else f"a {file[0].kind}"
            raise Misfit(f"{file[0].source}: the model has no place for {what}: {_needs(graph)}")
    if sample:
        yield _placed(graph, sample) or {}


def _placed(graph: Graph, sample: Sequence[Given]) -> dict[int, Given] | None:
    """Named arrays first, then pictures and sounds where they fit, then the rest in order."""
    placed: dict[int, Given] = {}
    for given in sorted(
        sample, key=lambda given: (not given.name, given.kind in ("array", "bytes"))
    ):
        free = [number for number in graph.inputs if number not in placed]
        if given.name:
            if (named := _input_named(graph, given.name)) is None:
                problem = f"the model has no input named {given.name!r}: {_needs(graph)}"
                raise Misfit(f"{given.source}: {problem}")
            free = [number for number in free if number == named]
        elif given.kind in ("picture", "sound"):
            free = [number for number in free if input_values.suits(given, graph.tensors[number])]
        if not free:
            return None
        placed[free[0]] = given
    return placed


def _input_named(graph: Graph, name: str) -> int | None:
    """By the tensor's name, the signature's, or its place. No name means the only input."""
    names = {graph.tensors[number].name: number for number in reversed(graph.inputs)}
    others = {str(place): number for place, number in enumerate(graph.inputs)}
    others |= {"": graph.inputs[0]} if len(graph.inputs) == 1 else {}
    others |= {key: number for key, number in graph.input_names.items() if number in graph.inputs}
    # The converter makes the argument `x` into the tensor `serving_default_x:0`.
    return (
        names.get(name, names.get(f"serving_default_{name}:0", others.get(name)))
        if name
        else others.get("")
    )


def _fitted(
    graph: Graph, number: int, given: Given, feeding: Feeding, wish: metadata.Input
) -> tuple[Array, str]:
    try:
        return input_values.fitted(given, graph.tensors[number], feeding, wish)
    except input_values.Misfit as misfit:
        raise Misfit(f"{given.source}: {_need(graph, number)}, {misfit}") from None
    except Unsupported as problem:
        raise InputError(f"{given.source}: {problem}") from None


def _listed(sources: Sequence[str]) -> str:
    more = len(sources) - _MOST_NAMED
    return ", ".join(sources[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def _title(graph: Graph, number: int) -> str:
    return f"input {graph.inputs.index(number)} ({graph.tensors[number].name!r})"


def _need(graph: Graph, number: int) -> str:
    spec = graph.tensors[number]
    return f"{_title(graph, number)} needs {spec.element}{list(spec.shape_signature or spec.shape)}"


def _needs(graph: Graph) -> str:
    needs = [_need(graph, number) for number in graph.inputs[:_MOST_NAMED]]
    return "; ".join(needs + ["..."] * (len(graph.inputs) > _MOST_NAMED)) or "it takes none"
