"""The steps that a model with a cache is taken through: a prompt, and then token after token."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from delegate.backends.bench import Bench
from delegate.case import Array
from delegate.check import verdict
from delegate.check.test import Carry, Dataset
from delegate.engine.evidence import carrying
from delegate.errors import InputError
from delegate.graph import decoder
from delegate.graph.decoder import Roles
from delegate.graph.graph import Graph, Stored, TensorSpec
from delegate.graph.random_data import Maker
from delegate.results.reasons import Note
from delegate.sources.model.feeding import Feeding
from delegate.sources.model.model_values import Observer
from delegate.sources.model.store import Store

# What LiteRT-LM masks with where it computes in float16. No SOFTMAX leaves anything of it.
_MASKED = -45824
_SEEDED_STEPS = 8


class Steps(NamedTuple):
    """The graph's inputs hold a value for each. Those that are carried hold zeros."""

    graph: Graph
    names: Sequence[str]
    carry: Carry
    # Of a language model, whose steps from `chosen` on take the token that the last one chose.
    positions: Sequence[int] = ()
    chosen: int = 0


def check_pairs(model: Graph, names: Mapping[str, str]) -> str:
    """Why --carry does not fit the model, if it does not."""
    for output, fed in names.items():
        if not any(_named(entry, {output: fed}) for entry in model.entries()):
            return f"--carry: the model has no output {output!r} and input {fed!r} of one shape"
    return ""


def _named(graph: Graph, names: Mapping[str, str]) -> bool:
    def is_output(number: int) -> bool:
        own = [name for name, named in graph.output_names.items() if named == number]
        return not names.keys().isdisjoint([*own, graph.tensors[number].name])

    return any(map(is_output, decoder.carried(graph, graph, names).values()))


def of(
    entry: Graph, model: Graph, samples: Sequence[str], feeding: Feeding, store: Store
) -> Steps | None:
    """None if nothing is carried. The user's `samples` are steps only with --carry."""
    pairs, own = decoder.carried(entry, entry, feeding.carry), decoder.roles(entry)
    if not pairs or entry.has_state or (samples and not feeding.carry):
        return None
    if own and not samples:
        is_decode = own.length == 1 and own.logits is not None
        return _conversation(entry, own, pairs, model, feeding, store) if is_decode else None
    names = samples or [f"step {n + 1}" for n in range(max(_SEEDED_STEPS, feeding.invokes or 0))]
    return Steps(_fed(entry, [{}] * len(names), pairs, feeding, store), names, Carry(pairs))


def prompted(entry: Graph, feeding: Feeding, store: Store) -> Graph | None:
    """A language model's prefill, with a prompt at the start of an empty cache."""
    pairs, own = decoder.carried(entry, entry, feeding.carry), decoder.roles(entry)
    if not (own and pairs and own.length > 1):
        return None
    values = _placed(entry, own, range(own.length), ())
    if own.tokens is not None and feeding.prompt:
        values[own.tokens] = np.array([*feeding.prompt, *[0] * own.length][: own.length])
    return _fed(entry, [values], pairs, feeding, store)


def _conversation(
    entry: Graph, own: Roles, pairs: Mapping[int, int], model: Graph, feeding: Feeding, store: Store
) -> Steps:
    places, prompt = decoder.places(entry, own, list(pairs)), feeding.prompt
    vocabulary = entry.tensors[own.logits or 0].shape[-1]
    if len(prompt) > places or max(prompt, default=0) >= vocabulary:
        raise InputError(f"--prompt: the model takes up to {places:,} tokens below {vocabulary:,}")
    lengths = {each: r.length for each in model.entries() if (r := decoder.roles(each))}
    prefills = [
        each
        for each in sorted(lengths, key=lengths.__getitem__)
        if 1 < lengths[each] < places
        and decoder.carried(each, entry, feeding.carry).keys() == pairs.keys()
    ]
    # As an application does, it takes the shortest that holds the prompt, but for its last token.
    fitting = [each for each in prefills if lengths[each] >= len(prompt) - 1] or prefills[-1:]
    carry, start = Carry(pairs), 0
    if fitting and len(prompt) != 1:
        from_prefill = decoder.carried(fitting[0], entry, feeding.carry)
        carry = Carry(pairs, prompted(fitting[0], feeding, store), from_prefill)
        start = min(lengths[fitting[0]], len(prompt) - 1 if prompt else places)
    # The second half is at the end of the cache, where positions are at their largest.
    given = max(1, len(prompt) - start)
    early = range(start, min(places, start + given - 1 + (feeding.tokens + 1) // 2))
    positions = [*early, *range(max(early.stop, places - feeding.tokens // 2), places)]
    values = [
        _placed(entry, own, [position], [*range(start), *positions[:step]])
        for step, position in enumerate(positions)
    ]
    for each, token in zip(values, prompt[start:] if own.tokens is not None else (), strict=False):
        each[own.tokens or 0] = np.array(token)
    names = [f"position {position}" for position in positions]
    return Steps(_fed(entry, values, pairs, feeding, store), names, carry, positions, given)


def _placed(
    graph: Graph, own: Roles, positions: Sequence[int], earlier: Sequence[int]
) -> dict[int, Array]:
    """The positions, and masks that show each one itself and those before it."""
    values = {own.position: np.array(positions)}
    for number in own.masks:
        spec = graph.tensors[number]
        columns = np.arange(spec.shape[-1])
        seen = np.isin(columns, [*earlier, *positions]) & (columns <= np.c_[positions])
        is_added = spec.dtype is not None and spec.dtype.kind == "f"
        values[number] = np.where(seen, 0, _MASKED) if is_added else seen
    return values


def _fed(
    graph: Graph,
    steps: Sequence[Mapping[int, Array]],
    carried: Mapping[int, int],
    feeding: Feeding,
    store: Store,
) -> Graph:
    """What a step lacks is seeded, unless the user gave it."""
    maker, specs = Maker(graph, feeding.seed), {}
    for number in graph.inputs:
        spec = graph.tensors[number]
        if spec.dtype is None or (spec.values and number not in carried):
            continue
        values = (
            [np.full(spec.shape, spec.scales.zero_point[0] if spec.scales else 0, spec.dtype)]
            if number in carried
            else (
                np.resize(step[number], spec.shape).astype(spec.dtype)
                if number in step
                else maker.value(number, invoke=invoke)
                for invoke, step in enumerate(steps)
            )
        )
        specs[number] = replace(spec, values=tuple(map(store.put, values)))
    return graph.updated(specs)


def answered(steps: Steps, observer: Observer) -> tuple[Dataset, Graph]:
    """With the reference's answers; and the graph with the cache as they leave it.

    Raises Unsupported.
    """
    answers, full = observer.perform(functools.partial(_answered, steps, observer.store))
    graph = steps.graph.updated(answers)
    inputs = {number: graph.tensors[number] for number in graph.inputs}
    return Dataset(graph, steps.names, steps.carry), steps.graph.updated(inputs | full)


_Specs = dict[int, TensorSpec]


def _answered(steps: Steps, store: Store, bench: Bench) -> tuple[_Specs, _Specs] | Note:
    graph, carry, own = steps.graph, steps.carry, decoder.roles(steps.graph)
    outputs = Dataset(graph, (), carry).outputs
    request = carrying.request(graph, carry, outputs, graph.invokes)
    invokes, first = request.invokes, int(bool(carry.prefill))
    invokes[0] = invokes[0]._replace(outputs=list(carry.from_prefill.values()) or outputs)
    invokes[-1] = invokes[-1]._replace(outputs=graph.outputs)
    tokens = own.tokens if own and steps.positions else None

    def keep(number: int, value: Array) -> None:
        step = next(turns)
        found[step < 0][number].append(store.put(value))
        if own and tokens is not None and number == own.logits:
            # The request is being taken, and its next step reads this array.
            for later in invokes[first + step + 1 :][: step + 1 >= steps.chosen and step >= 0]:
                later.inputs[tokens][...] = value.argmax()

    for kernels in (bench.reference, bench.plain):
        # By tensor: of the steps, and of the prefill.
        found: list[dict[int, list[Stored]]] = [defaultdict(list), defaultdict(list)]
        turns = (n - first for n, invoke in enumerate(invokes) for _ in invoke.outputs)
        if (execution := kernels.run(request.invoking(invokes), keep)).failed_at is None:
            break
    else:
        return verdict.rejected(execution).notes[0]

    def holding(values: Mapping[int, Sequence[Stored]]) -> _Specs:
        return {n: replace(graph.tensors[n], values=tuple(each)) for n, each in values.items()}

    values = {number: found[0][number] for number in outputs}
    values |= {fed: found[1][made] for fed, made in carry.from_prefill.items()}
    if tokens is not None:
        values[tokens] = [store.put(invoke.inputs[tokens]) for invoke in invokes[first:]]
    return holding(values), holding({fed: found[0][made][-1:] for fed, made in carry.pairs.items()})
