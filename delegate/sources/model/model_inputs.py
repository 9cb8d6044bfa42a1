"""`--input` and `--shape`: the user's own values for a model's inputs, as samples.

A sample is what one invoke gets. Files fill one sample after another.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from delegate import limits
from delegate.case import Array
from delegate.errors import InputError, Unsupported
from delegate.graph.graph import Graph, TensorSpec
from delegate.graph.random_data import Maker
from delegate.sources.model import input_files, input_values
from delegate.sources.model.feeding import MOST_INVOKES, Feeding
from delegate.sources.model.input_files import Given

_MOST_NAMED = 8
_MOST_BYTES = 1024 * limits.MIB


class Fed(NamedTuple):
    graph: Graph
    # The files of each sample.
    samples: Sequence[str] = ()
    # How values were resized or scaled, and which were seeded.
    notes: Sequence[str] = ()


class Misfit(InputError):
    """The files may be meant for another of several models."""


def fed(model: Graph, feeding: Feeding) -> Fed:
    """`--input` is for the first signature, and `--shape` for any."""
    entries = [model, *(each for each in model.subgraphs if each.signature_key)]
    for name in feeding.shapes:
        if all(_input_named(each, name) is None for each in entries):
            raise Misfit(f"--shape: the model has no input named {name!r}: {_needs(model)}")
    others = [_with_shapes(g, feeding.shapes) if g.signature_key else g for g in model.subgraphs]
    model = replace(_with_shapes(model, feeding.shapes), subgraphs=others)
    return _with_inputs(model, _given(feeding), feeding)


def _given(feeding: Feeding) -> list[list[Given]]:
    """What each file holds."""
    found: list[list[Given]] = []
    for number, item in enumerate(feeding.inputs):
        if isinstance(item, Path):
            paths = input_files.in_folder(item) if item.is_dir() else [item]
            if len(found) + len(paths) > MOST_INVOKES:
                raise InputError(f"{item}: more inputs than the limit of {MOST_INVOKES:,}")
            found += map(input_files.read, paths)
        else:
            arrays = item if isinstance(item, Mapping) else {"": item}
            source = f"inputs[{number}]"
            found.append([Given(source, "array", np.asarray(a), key) for key, a in arrays.items()])
    return found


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
            limits.check_tensor(shape, spec.dtype.itemsize if spec.dtype else 1)
        except Unsupported as problem:
            raise InputError(f"--shape: {problem}") from None
        tensors[number] = replace(spec, shape=tuple(shape))
    return _updated(graph, tensors)


def _updated(graph: Graph, tensors: Mapping[int, TensorSpec]) -> Graph:
    resized = [n for n, spec in tensors.items() if spec.shape != graph.tensors[n].shape]
    return replace(graph.updated(tensors), resized=[*graph.resized, *resized])


def _with_inputs(graph: Graph, files: Sequence[Sequence[Given]], feeding: Feeding) -> Fed:
    samples = list(_samples(graph, files))
    values: dict[int, dict[int, Array]] = defaultdict(dict)
    treated: dict[tuple[int, str], list[str]] = defaultdict(list)
    total = 0
    for invoke, sample in enumerate(samples):
        for number, given in sample.items():
            value, treatment = _fitted(graph, number, given, feeding)
            if (total := total + value.nbytes) > _MOST_BYTES:
                raise InputError(
                    f"the samples are over the limit of {_MOST_BYTES // limits.MIB:,} MiB"
                )
            if value.shape != (first := next(iter(values[number].values()), value)).shape:
                shapes = f"{list(value.shape)}, and an earlier one {list(first.shape)}"
                raise InputError(f"{given.source}: this sample has the shape {shapes}")
            values[number][invoke] = value
            treated[number, treatment].append(given.source)
    shaped = {n: graph.tensors[n].holding(*own.values()) for n, own in values.items()}
    graph = _updated(graph, shaped)
    maker, invokes = Maker(graph, feeding.seed), range(len(samples))
    for number, own in values.items():
        complete = (own[n] if n in own else maker.value(number, invoke=n) for n in invokes)
        graph = graph.updated({number: graph.tensors[number].holding(*complete)})
    notes = [
        f"{_title(graph, n)} from {_listed(sources)}: {how}"
        for (n, how), sources in treated.items()
        if how
    ]
    notes += [
        f"{_title(graph, n)} is seeded where it is not given"
        for n in graph.inputs
        if len(values.get(n, ())) < len(samples)
    ]
    names = [", ".join(dict.fromkeys(given.source for given in each.values())) for each in samples]
    return Fed(graph, names, notes)


def _samples(graph: Graph, files: Sequence[Sequence[Given]]) -> Iterator[dict[int, Given]]:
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


def _fitted(graph: Graph, number: int, given: Given, feeding: Feeding) -> tuple[Array, str]:
    try:
        return input_values.fitted(given, graph.tensors[number], feeding.pixel_range)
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
