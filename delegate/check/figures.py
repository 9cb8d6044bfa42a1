"""The usual measures of how far an answer is from the reference. No verdict rests on them."""

import math
from collections.abc import Sequence

import numpy as np

from delegate.backends.execution import Execution
from delegate.case import Array
from delegate.check.compare import errors, largest
from delegate.check.test import Expected
from delegate.graph import decoder
from delegate.graph.graph import Graph, TensorSpec
from delegate.results.result import NodeError, OutputError

_TOP = 5
# What a classifier ends with, and what may follow that without changing the classes' order.
_SOFTMAXES = ("SOFTMAX", "LOG_SOFTMAX")
_SCORING = (*_SOFTMAXES, "LOGISTIC", "FULLY_CONNECTED", "CONV_2D")
_CONVERTING = ("RESHAPE", "SQUEEZE", "QUANTIZE", "DEQUANTIZE", "CAST")
_MOST = float(np.finfo(np.float32).max)


def real(spec: TensorSpec, value: Array) -> Array:
    """Dequantised, flat and finite."""
    if value.dtype.kind == "c":
        value = np.stack([value.real, value.imag])
    wide = np.nan_to_num(value.astype(np.float64)).clip(-_MOST, _MOST).ravel()
    if spec.scales and spec.scales.scale.size == 1 and value.dtype.kind in "iu":
        wide = np.nan_to_num((wide - spec.scales.zero_point.sum()) * spec.scales.scale.item())
    return np.asarray(wide)


def last_operator(graph: Graph, number: int) -> str:
    """The one that computes this tensor, before it is only converted."""
    for node in reversed(graph.nodes):
        if number in node.results:
            if node.operator not in _CONVERTING or not node.operands:
                return node.operator
            number = node.operands[0]
    return ""


def is_known_to_score(graph: Graph, number: int, value: Array, labels: int) -> bool:
    """Whether the model shows that the last axis is one of classes. `labels` counts its own."""
    is_named = labels == value.shape[-1] or number == decoder.logits_of(graph)
    return is_named or last_operator(graph, number) in _SOFTMAXES


def is_row_of_scores(graph: Graph, number: int, value: Array, labels: int = 0) -> bool:
    if value.size < 2 or value.shape[-1] != value.size:
        return False
    # Bare logits look like landmarks or a box, but those mostly come with other outputs.
    is_bare = len(graph.outputs) == 1 and last_operator(graph, number) in _SCORING
    return is_bare or is_known_to_score(graph, number, value, labels)


def name_of(graph: Graph, position: int) -> str:
    """Of an output, in the signature if there is one."""
    number = graph.outputs[position]
    names = (name for name, named in graph.output_names.items() if named == number)
    return next(names, graph.tensors[number].name)


def distance(expected: Sequence[Array], actual: Sequence[Array]) -> float:
    """Of one invoke's answer: the largest error, as a share of its output's largest value."""
    pairs = zip(expected, actual, strict=True)
    return max(largest(errors(wanted, got)) / (largest(wanted) or 1) for wanted, got in pairs)


def of_outputs(
    graph: Graph, expected: Sequence[Expected], actual: Execution
) -> tuple[OutputError, ...]:
    found = []
    logits = decoder.logits_of(graph)
    order = sorted(range(len(graph.outputs)), key=lambda n: graph.outputs[n] != logits)
    for n in order if not actual.is_declined and actual.failed_at is None else ():
        wanted = [each.outputs[n] for each in expected]
        got = [outputs[n] for outputs in actual.outputs]
        if [value.shape for value in wanted] == [value.shape for value in got]:
            found.append(of_output(graph, n, wanted, got))
    return tuple(found)


def of_output(
    graph: Graph, position: int, expected: Sequence[Array], actual: Sequence[Array]
) -> OutputError:
    """Over all the invokes, which must have given the right shapes."""
    spec = graph.tensors[number := graph.outputs[position]]
    wanted, got = ([real(spec, value) for value in values] for values in (expected, actual))
    signal, answer = np.concatenate(wanted), np.concatenate(got)
    gaps = np.abs(signal - answer)
    norms = math.sqrt(_power(signal)) * math.sqrt(_power(answer))
    cosine = float((signal * answer).sum()) / norms if norms else float(not gaps.any())
    count = min(value.size * is_row_of_scores(graph, number, value) for value in expected)
    return OutputError(
        name=name_of(graph, position) or f"output {position}",
        largest_error=float(gaps.max(initial=0)),
        mean_error=float(gaps.mean()) if gaps.size else 0.0,
        cosine=max(-1.0, min(cosine, 1.0)),
        snr_db=_snr(signal, gaps),
        top1=all(_shared(*pair, 1) for pair in zip(wanted, got, strict=True))
        if count > 1
        else None,
        top5=min(_shared(*p, _TOP) for p in zip(wanted, got, strict=True))
        if count > _TOP
        else None,
    )


def of_node(number: int, spec: TensorSpec, expected: Array, actual: Array) -> NodeError:
    gaps = errors(expected, actual)
    is_float = expected.dtype.kind in "fc"
    error = float(gaps.max(initial=0)) / ((largest(expected) or 1.0) if is_float else 1)
    signal = real(spec, expected)
    noise = signal - real(spec, actual) if expected.shape == actual.shape else signal
    unit = "relative" if is_float else "steps"
    return NodeError(number, unit, min(error, _MOST), _snr(signal, noise))


def _power(values: Array) -> float:
    return float(np.square(values).sum())


def _snr(signal: Array, noise: Array) -> float | None:
    """None if there is no noise."""
    if not (power := _power(noise)):
        return None
    return 10 * (math.log10(_power(signal) or power) - math.log10(power))


def _shared(wanted: Array, got: Array, count: int) -> int:
    """How many best classes both have. The first of a tie wins, as in an application's argmax."""
    ours, theirs = (np.argsort(-scores, kind="stable")[:count] for scores in (wanted, got))
    return int(np.intersect1d(ours, theirs).size)
