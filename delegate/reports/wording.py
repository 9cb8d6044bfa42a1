"""The English for each reason: a template of its facts, or a function of them.

`{because}` stands for the note's causes.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from delegate.graph.graph import ranges
from delegate.results.reasons import Note, Reason, detail


def sentence(note: Note) -> str:
    words, facts = _WORDS[note.reason], {"because": detail(note.because), **note.facts}
    return words.format_map(facts) if isinstance(words, str) else words(**facts)


def amount(value: float, unit: str) -> str:
    if unit == "steps":
        return f"{value:,.0f} step{'s' * (round(value) != 1)}"
    return f"{value:.2g}"


def _output(number: int, name: str = "", **_: Any) -> str:
    return f"output {name or number}" if name or number else "output"


def _wrong_form(form: str) -> Callable[..., str]:
    return lambda output, expected, actual, **others: (
        f"{_output(output, **others)} has {form} {actual}, expected {expected}"
    )


def _wrong_values(
    symptom: str, output: int, index: list[int], differing: int, size: int, **quoted: str
) -> str:
    values = ", expected {expected}, actual {actual}".format(**quoted) if "actual" in quoted else ""
    if not index:
        return f"{symptom}: {_output(output, **quoted)} differs{values}"
    count = f"({differing} of {size} elements)"
    return f"{symptom}: {_output(output, **quoted)} differs first at {index}{values} {count}"


def _deviation(unit: str, error: float, allowed: float | None = None, **_: Any) -> str:
    text = f"{'error' if unit == 'steps' else 'relative error'} {amount(error, unit)}"
    return text if allowed is None else f"{text} (tolerance {amount(allowed, unit)})"


def delegated_share(
    steps: Sequence[tuple[str, Sequence[int], int]], compiled: bool = False, **_: Any
) -> str:
    total = sum(len(nodes) for _, nodes, _ in steps)
    taken = sum(len(nodes) for runner, nodes, _ in steps if runner == "delegate")
    share = f"only {taken} of {total}" if taken < total else f"all {total}"
    return f"the {'NPU would run' if compiled else 'delegate ran'} {share} nodes"


def _plan(steps: Sequence[tuple[str, Sequence[int], int]], **facts: Any) -> str:
    parts = []
    for subgraph, own in itertools.groupby(steps, lambda step: step[2]):
        order = (f"{runner}: {ranges(nodes)}" for runner, nodes, _ in own)
        parts.append(f"in subgraph {subgraph}, " * bool(subgraph) + " > ".join(order))
    return f"{delegated_share(steps, **facts)} ({' | '.join(parts)})"


def _partly(taken: int = 0, count: int = 0, **_: Any) -> str:
    return f"the delegate ran only {f'{taken} of {count} nodes' if count else 'a part of it'}"


def _died(signal: str, stage: str, invoke: int = 0, message: str = "", **_: Any) -> str:
    how = f"died with {signal}" if signal else "hung"
    return f"the process {how} at {_stage(stage, invoke)}{': ' * bool(message)}{message}"


def _stage(stage: str, invoke: int) -> str:
    return f"{stage} {invoke}" if invoke > 1 else stage


def _with_nodes(template: str) -> Callable[..., str]:
    return lambda nodes, subgraph=0, **facts: template.format(ranges(nodes, subgraph), **facts)


_BEYOND_FLOAT16 = "reaches {value}, beyond float16's range of 65,504"
_AT_RUN_TIME = "the shape of its output at run time"

_WORDS: dict[Reason, str | Callable[..., str]] = {
    Reason.OTHER: lambda message="a reason that this release does not know", **_: message,
    Reason.WRONG_COUNT: "{actual} outputs, expected {expected}",
    Reason.WRONG_TYPE: _wrong_form("type"),
    Reason.WRONG_SHAPE: _wrong_form("shape"),
    Reason.WRONG_VALUES: _wrong_values,
    Reason.LATER_INVOKE: "right at first; on invoke {invoke}, {because}",
    Reason.STATE_RESET: "the answer is that of a state reset to zero at each invoke",
    Reason.PLAIN_IS_OFF: "plain TFLite against expected: {because}",
    Reason.DIFFERS_FROM_PLAIN: "delegate against plain TFLite: {because}",
    Reason.DEVIATION: _deviation,
    Reason.ON_SEEDED_INPUT: "that is on a seeded input, not one of yours",
    Reason.WORST_SAMPLE: "the worst of {count} samples is {sample}",
    Reason.DECLINED: lambda message, **_: message or "declined without giving a reason",
    Reason.TOOK_NO_NODE: "the delegate took none of the {count} nodes",
    Reason.FALLBACK_DIFFERS: "TFLite's kernel then gave another answer ({because})",
    Reason.PLAN: _plan,
    Reason.PARTLY_DELEGATED: _partly,
    Reason.DELEGATE_SAID: "it said: {message}",
    Reason.PINNED: "it is pinned to TFLite, which gives its subgraph to no delegate",
    Reason.PERHAPS_LEFT_IN_MODEL: (
        "it is right alone, but in the model the delegate takes only {taken} of {count} such "
        "nodes, and does not say which"
    ),
    Reason.LEFT_IN_MODEL: "in the whole model the delegate leaves it to TFLite",
    Reason.TAKEN_ONLY_IN_MODEL: (
        "the delegate takes it only in the whole model, whose result covers it"
    ),
    Reason.NEVER_RUNS: "it never runs: the delegate replaces the node that calls its subgraph",
    Reason.RIGHT_IN_PLACE: _with_nodes("it is right in its place, with its neighbours, as {}"),
    Reason.LATENT_FAULT: "latent fault: cut out alone, it is {verdict} ({because})",
    Reason.RAISED: lambda stage, message, because, invoke=0: (
        f"raised at {_stage(stage, invoke)}: {message or because or 'no message'}"
    ),
    Reason.NEEDS_STATIC_SHAPES: (
        "a shape is known only at run time, "
        "and TFLite then refuses a delegate that needs static shapes"
    ),
    Reason.DIED: _died,
    Reason.HUNG: _died,
    Reason.MAY_BE_SLOW: "if it is only slow, raise --timeout",
    Reason.CHANGED_ALONE: "first {first} ({because}), then {then} alone in a fresh worker",
    Reason.NOT_CONFIRMED: "it was not run again, as the delegate no longer loads",
    Reason.FAILED_WHEN_TIMED: "first {first}, but invoked again and again it failed: {because}",
    Reason.ENDED_THE_RUN: (
        "it ended the whole run twice, the second time alone, as by a reset of the board; "
        "it was not run again"
    ),
    Reason.DIED_WHEN_EXPOSED: "with its inner tensors as outputs, {because}",
    Reason.NODE_WRONG_ALONE: "node {node} is wrong alone: {because}",
    Reason.NODE_WRONG_BESIDE_OTHERS: (
        "node {node} is right alone, but wrong beside its neighbours: {because}"
    ),
    Reason.NODE_WRONG_IN_PLACE: "node {node} is wrong in its place: {because}",
    Reason.NO_SINGLE_NODE: "no single node is to blame",
    Reason.STRETCH_WRONG: _with_nodes("the stretch of {} is wrong by itself"),
    Reason.HIDDEN_FROM_OUTPUTS: "these inputs hide the fault from the outputs",
    Reason.ROUNDING_ADDS_UP: "each node is right in its place, and their rounding adds up",
    Reason.WITHIN_ROUNDING: "rounding may add up to this",
    Reason.RIGHT_IN_STRETCHES: (
        "rounding may change its outputs grossly, so it was judged in stretches"
    ),
    Reason.IN_PART: _with_nodes("that is with {} run together, apart from the rest"),
    Reason.AT_SIZE: lambda shapes, **_: f"that is with inputs of {' and '.join(map(str, shapes))}",
    Reason.ON_SAMPLE: "that is on the sample {sample}",
    Reason.AT_STEP: "that is at {sample}, with the backend's own earlier outputs fed back",
    Reason.REST_IS_RIGHT: _with_nodes("what can run is right together: {}"),
    Reason.DEFAULT_DELEGATE: (
        "it is right without {name}, which applications get by default for what a delegate declines"
    ),
    Reason.OUTPUT_NEVER_VARIES: (
        "node {node} ({label}) gives one value, or NaN, for every input that was tried, "
        "so a fault would not show; give real inputs with --input"
    ),
    Reason.OPERANDS_NEVER_VARY: "its operands are one value, or NaN, for all inputs tried",
    Reason.ALLOWED_BY_MODEL: "the model's reduced_precision_support allows float16",
    Reason.WHEN_DESTROYED: "when the delegate was destroyed, {because}",
    Reason.AS_PLAIN_RUN: "its answers are those of the plain run",
    Reason.NO_PLAIN_RUN: "it was not run, as a plain run gives no right answer to hold it to",
    Reason.WHEN_CACHED: lambda stores, **_: (
        "the application gave the cache option, and the delegate had to store the model"
        if stores
        else "the application was started again, and the delegate loaded the model from its cache"
    ),
    Reason.WHEN_INTERLEAVED: (
        "the application kept this model and {other} loaded, invoked them in turn, "
        "freed that one and loaded it again"
    ),
    Reason.WHEN_RESIZED: lambda sizes, **_: (
        "the application resized a loaded model's inputs, and invoked it at "
        + ", then ".join(" and ".join(map(str, shapes)) for shapes in sizes)
    ),
    Reason.WHEN_REPEATED: "the application invoked one loaded model again and again",
    Reason.WHEN_RELOADED: "the application loaded, invoked and freed the model again and again",
    Reason.ON_THREADS: lambda count, **_: (
        f"the application asked for {count} thread{'s' * (count != 1)}"
    ),
    Reason.MEMORY_GROWS: "memory grows by {bytes:,} bytes for each {each}, still after {count:,}",
    Reason.DOES_NOT_LOAD: "the delegate does not load: {message}",
    Reason.TOOK_THE_BOARD_DOWN: "it took the board or the link to it down twice, when run alone",
    Reason.SHAPE_FROM_ROUNDING: "rounding decides the shape that node {node} gives",
    Reason.ROUNDING_OR_FAULT: "rounding cannot be told from a fault, since {because}",
    Reason.NOT_EXPOSED: "it cannot be run with its inner tensors as outputs",
    Reason.FAILS_WHEN_EXPOSED: lambda because: (
        "it does not run with its inner tensors as outputs" + f" ({because})" * bool(because)
    ),
    Reason.WRONG_ONLY_EXPOSED: "node {node}'s result comes out wrong only as an output",
    Reason.NODE_UNJUDGED: "node {node} cannot be judged: {because}",
    Reason.NODE_NOT_ALONE: "node {node} cannot be run alone",
    Reason.STRETCH_UNJUDGED: _with_nodes("the stretch of {} cannot be judged"),
    Reason.ROUNDING_IS_GROSS: "rounding alone may change its outputs grossly",
    Reason.LEFT_OPEN: "it differs where correct kernels may, such as on an overflow or a NaN",
    Reason.OWN_TOLERANCE: "right only with {flags}",
    Reason.NO_REFERENCE_KERNEL: (
        "TFLite's reference kernels reject it, so its optimised kernels are the judge"
    ),
    Reason.REFERENCE_KERNEL_IS_OFF: (
        "TFLite's reference kernel is itself wrong here, by our NumPy reference"
    ),
    Reason.REFERENCE_OFF_AT_NODE: (
        "the error is not the backend's: TFLite's reference kernel is itself wrong at node {node} "
        "({label}), by our NumPy reference"
    ),
    Reason.KERNELS_DISAGREE: (
        "TFLite's reference and optimised kernels disagree grossly on {count:,} of {size:,} "
        "elements, and nothing else can decide"
    ),
    Reason.EXPECTED_ROUNDED: (
        "the expected values are the reference's, written to {decimals} decimals; "
        "the answer was held to the reference's in full"
    ),
    Reason.EXPECTED_DISAGREES: "the case's expected values disagree with the reference ({because})",
    Reason.EXPECTED_FROM_KERNEL: (
        "the case gives no expected values, so they are those of TFLite's reference kernel"
    ),
    Reason.EXPECTED_FROM_NUMPY: (
        "the case gives no expected values, so they are those of the NumPy reference"
    ),
    Reason.INVENTED_INPUTS: (
        "its inputs stem from random values, since an earlier node could not run"
    ),
    Reason.NOT_TAKEN: "its subgraph did not run on these inputs, so it got seeded ones",
    Reason.BROKEN_RULE: "the model breaks TFLite's quantisation rules: at node {node}, {because}",
    Reason.OUTPUT_SCALE: (
        "the output has scale {scale} and zero point {zero_point}, "
        "where {operator} needs {needed_scale} and {needed_zero_point}"
    ),
    Reason.WEIGHTS_ZERO_POINT: "int8 weights have a zero point other than 0",
    Reason.BIAS_ZERO_POINT: "the bias has a zero point other than 0",
    Reason.BIAS_SCALE_COUNT: "the bias has {count} scales and the weights {needed}",
    Reason.BIAS_SCALE: (
        "the bias has scale {scale}, and not {needed}, the product of the input's and the weights'"
    ),
    Reason.ABSURD_SCALE: "its {role}'s scale of {scale} is absurd, and overflows some kernels",
    Reason.OPERAND_BEYOND_FLOAT16: f"an operand {_BEYOND_FLOAT16}",
    Reason.OUTPUT_BEYOND_FLOAT16: f"its output {_BEYOND_FLOAT16}",
    Reason.ANGLE_BEYOND_FLOAT16: (
        "float16 cannot hold its angle: at {value} radians, its values are {step} apart"
    ),
    Reason.SHAPE_FROM_NODE: "node {node} ({label}) computes " + _AT_RUN_TIME,
    Reason.SHAPE_FROM_INPUT: f"an input gives {_AT_RUN_TIME}",
    Reason.SHAPE_FROM_VALUES: "the shape of its output follows from the values",
    Reason.AT_NODE: "at node {node} ({label}), {because}",
    Reason.COMPILED_WORKS: (
        "the delegate loads it, claims its custom nodes, writes its outputs and repeats itself"
    ),
    Reason.NEEDS_REFERENCE: "{because}; to check the values, give --reference ORIGINAL.tflite",
    Reason.NEEDS_STEPS: (
        "rounding alone could change its outputs as much; give your own limit with --steps"
    ),
    Reason.NOT_WRITTEN: "it does not write output {output}",
    Reason.NOT_REPEATED: "it does not repeat itself: output {output} differs on the same inputs",
    Reason.NOT_CLAIMED: "{because}, and the delegate does not claim it",
    Reason.ONLY_COMPILED: "it compiles for the NPU, but nothing ran it: that needs a --delegate",
    Reason.NO_CPU: "it cannot run whole: a node is declined, and there is no CPU to fall back on",
    Reason.NO_STATE: "the simulation keeps no state from one invoke to the next",
    Reason.CANNOT_RUN: "{message}",
    Reason.INVALID_CASE: "invalid case: {message}",
    Reason.BACKEND_ABSENT: "{backend} is absent: {message}",
    Reason.TFLITE_REJECTS: lambda stage, message, **_: (
        f"TFLite itself rejects it at {stage}: {message or 'no message'}"
    ),
    Reason.TFLITE_DIES: "TFLite itself cannot run it, whatever the delegate: {because}",
    Reason.LACKS_CUSTOM_OPERATOR: "the runtime lacks this custom operator",
    Reason.REFERENCE_TOO_SLOW: "our own reference is too slow for it; raise --timeout",
    Reason.STOPS_AT_NODE: "it stops at node {node} ({label}): {because}",
    Reason.UNREADABLE_TYPE: "a run-time tensor of type {type} can be neither fed nor compared",
    Reason.CONTROL_FLOW: "it is control flow: it calls another subgraph",
    Reason.CANNOT_BE_CUT: "it cannot be cut out: its tensor {tensor} {message}",
    Reason.NO_OUTPUT: "it has no output to compare",
    Reason.NO_MODEL_OUTPUT: "no node makes an output of the model",
    Reason.RANDOM_OUTPUT: "its output is random",
    Reason.RANDOM_NODE: "the output of node {node} is random",
}
