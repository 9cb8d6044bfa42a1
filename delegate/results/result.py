"""What became of one case on one backend. These types are also the JSON report's format."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from delegate.results import reasons
from delegate.results.reasons import Note, Reason

FORMAT = 1
# In place of an operator.
WHOLE = "whole model"
# The id and the operator of a result for a delegate that fails when it is destroyed.
EXIT = "exit"
ALWAYS = ("id", "suite", "name", "operator", "backend", "verdict", "detail", "lowerings")


class Verdict(str, enum.Enum):
    PASS = "pass"
    FALLBACK = "fallback"
    WRONG = "wrong"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    FLAKY = "flaky"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"

    def __str__(self) -> str:
        return self._value_

    def fails(self, require_delegation: bool = False) -> bool:
        return self in FAILURES or (require_delegation and self is Verdict.FALLBACK)


RIGHT = frozenset({Verdict.PASS, Verdict.FALLBACK})
FAILURES = frozenset({Verdict.WRONG, Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT, Verdict.FLAKY})


@dataclass(frozen=True)
class Difference:
    """Where an output's values first differ. Values are text, since JSON has no NaN or int64.

    They are empty where they copy a user's weights or inputs.
    """

    output: int
    index: tuple[int, ...]
    expected: str
    actual: str
    differing: int
    shape: tuple[int, ...]
    # A run of elements in row-major order that holds the first difference.
    window_start: int
    window_expected: tuple[str, ...]
    window_actual: tuple[str, ...]
    window_differs: tuple[bool, ...]
    # The largest error, as a share of the largest expected value. None in reports of release 0.1.
    size: float | None = None


@dataclass(frozen=True)
class Deviation:
    """How far a node of a user's model is from TFLite's reference kernel. All are finite."""

    # "steps" of the output's quantisation, or "relative" to the output's largest value.
    unit: str
    error: float
    # The same measure for TFLite's optimised kernel.
    spread: float
    allowed: float


@dataclass(frozen=True)
class OutputError:
    """How far one output of a whole model is from the reference's, in real units."""

    name: str
    largest_error: float
    mean_error: float
    cosine: float
    # None if there is no error.
    snr_db: float | None = None
    # For a row of scores: whether the best class agrees, and how many of the best five do.
    top1: bool | None = None
    top5: int | None = None


@dataclass(frozen=True)
class Disagreement:
    """A sample on which the backend's answer is not the reference's."""

    sample: str
    share: float
    # A class or a token, where the answer is one.
    expected: str = ""
    actual: str = ""


@dataclass(frozen=True)
class Agreement:
    """How much of a whole model's answer is the reference's, in the terms of its task."""

    # "classes", "objects", "pixels" or "tokens".
    kind: str
    # From 0 to 1, of `count` samples, objects, pixels or tokens.
    share: float
    count: int
    # The worst first, and at most 100.
    disagreements: tuple[Disagreement, ...] = ()
    # Classes: the samples whose folder names a class, and the share of them that each gets right.
    labelled: int | None = None
    reference_accuracy: float | None = None
    backend_accuracy: float | None = None
    # Objects with at least this score: those that only the reference finds, or only the backend.
    min_score: float | None = None
    missed: int | None = None
    extra: int | None = None
    # Intersection over union: of the matched objects' boxes, or of each class's pixels.
    mean_overlap: float | None = None
    # Tokens: the positions that were compared, and those at which they differ.
    positions: tuple[int, ...] = ()
    differing_positions: tuple[int, ...] = ()
    # The inputs were seeded noise, on which a model has no clear answer.
    seeded: bool = False
    # With --pictures, a PNG in base 64: the worst sample with each of the two answers.
    picture: str = ""


@dataclass(frozen=True)
class NodeError:
    """How far a node's output is from the reference's in a run of the whole model."""

    node: int
    # As in a Deviation.
    unit: str
    error: float
    snr_db: float | None = None


@dataclass(frozen=True)
class PlanStep:
    """A partition that the delegate ran, or nodes in a row that it left to others."""

    delegated: bool
    nodes: tuple[int, ...]
    subgraph: int = 0
    # Not TFLite's own kernels, but the runtime's default delegate.
    by_default: bool = False


@dataclass(frozen=True)
class LayerTime:
    """One of Arm NN's layers, under its own name. With several nodes, they were fused."""

    name: str
    nodes: tuple[int, ...]
    median_ms: float


@dataclass(frozen=True)
class StepTime:
    """A partition, or one node that TFLite's own kernel ran."""

    delegated: bool
    nodes: tuple[int, ...]
    median_ms: float
    layers: tuple[LayerTime, ...] = ()
    by_default: bool = False


@dataclass(frozen=True)
class Timing:
    """What `profile` measured for a whole model."""

    # Of the steady invokes: the median, and the interval that holds eight rounds in ten.
    median_ms: float
    low_ms: float
    high_ms: float
    runs: int
    load_ms: float
    first_ms: float
    peak_mb: float
    threads: int
    steps: tuple[StepTime, ...] = ()
    # With a cache option: loading when the cache is empty, and when it holds the model.
    cold_load_ms: float | None = None
    warm_load_ms: float | None = None
    # Of a language model: a prefill of this many tokens, and then one decode.
    prompt_tokens: int | None = None
    first_token_ms: float | None = None
    tokens_per_second: float | None = None


@dataclass(frozen=True)
class Estimate:
    """What a compiler expects of the nodes that it put on the NPU. Nothing was measured."""

    cycles: int
    milliseconds: float
    # In bytes, by the kind of memory.
    memory: tuple[tuple[str, int], ...]
    # The system that it assumed.
    system: str


@dataclass(frozen=True)
class Result:
    """docs/reference/formats.md describes each field."""

    id: str
    suite: str
    name: str
    operator: str
    backend: str
    verdict: Verdict
    detail: str = ""
    lowerings: tuple[str, ...] = ()
    type: str = ""
    node: int | None = None
    log: str = ""
    command: str = ""
    signature: str = ""
    deviation: Deviation | None = None
    # Set in a report that merges several boards.
    board: str = ""
    # The rest is filled for failures only.
    symptom: str = ""
    stage: str = ""
    signal: str = ""
    difference: Difference | None = None
    elements: int = 0
    traits: dict[str, str] = field(default_factory=dict)
    # For several nodes under a delegate, in the order of execution.
    plan: tuple[PlanStep, ...] = ()
    # Beside `node`.
    subgraph: int = 0
    # For a graph: those of its nodes and, if it fails, those of the fewest that fail by themselves.
    operators: tuple[str, ...] = ()
    culprits: tuple[str, ...] = ()
    # For a piece of a model: its nodes, which are of `subgraph`.
    nodes: tuple[int, ...] = ()
    # For a whole model.
    outputs: tuple[OutputError, ...] = ()
    growth: tuple[NodeError, ...] = ()
    agreement: Agreement | None = None
    # The flags of the user's own tolerance, if the answer is right only with it.
    relied_on: str = ""
    timing: Timing | None = None
    estimate: Estimate | None = None
    # For a failure: the title of the known fault that it matches.
    known: str = ""
    # What the application did, if not a plain run: `cached`, `threads=2` and so on.
    scenario: str = ""
    # What decided the verdict, and all that `detail` says. Reports of release 0.1 have neither.
    reason: Reason | None = None
    notes: tuple[Note, ...] = ()

    def note(self, *wanted: Reason) -> Note | None:
        """The first with one of these reasons, among the notes and their causes."""
        return next((note for note in reasons.walk(self.notes) if note.reason in wanted), None)

    @property
    def said(self) -> tuple[Note, ...]:
        """Its notes or, from a report that has none, its detail as one."""
        return self.notes or (Reason.OTHER.note(message=self.detail),) * bool(self.detail)

    @property
    def is_whole(self) -> bool:
        """The plain run of a whole model or signature."""
        return self.operator == WHOLE and not self.scenario

    @property
    def is_sound(self) -> bool:
        """It is right or, on a backend that only compiles, as much as can be known of it."""
        return self.verdict in RIGHT or self.reason is Reason.ONLY_COMPILED

    @property
    def is_no_news(self) -> bool:
        """A scenario that shows nothing which the plain run has not."""
        return self.reason in (Reason.AS_PLAIN_RUN, Reason.NO_PLAIN_RUN)

    @property
    def is_own_work(self) -> bool:
        """Whether it is right, and the backend ran some of it."""
        if self.verdict is not Verdict.FALLBACK:
            return self.verdict is Verdict.PASS
        return any(s.delegated for s in self.plan) or bool(self.note(Reason.PARTLY_DELEGATED))

    @property
    def misleads(self) -> bool:
        """The backend declined it, and TFLite's own kernel then gave a wrong answer."""
        return self.verdict is Verdict.FALLBACK and bool(self.note(Reason.FALLBACK_DIFFERS))

    def saying(self, notes: Iterable[Note | None]) -> "Result":
        """With these notes in place of its own."""
        own = tuple(filter(None, notes))
        return replace(self, notes=own, detail=reasons.detail(own))


@dataclass
class Finding:
    """Failures on one backend that look like one cause."""

    title: str
    count: int
    operators: tuple[str, ...]
    # The traits that all of the cases have, with the few values that each takes.
    common: dict[str, list[str]]
    smallest: Result
    # The smallest case, made smaller for as long as it failed in the same way.
    shrunk: Result | None = None
    saved_in: str = ""
    # How many of its cases match each known fault, by title.
    known: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Edit:
    """A fault at these nodes of the original, and the edit that cures it, if one does."""

    subgraph: int
    nodes: tuple[int, ...]
    operators: tuple[str, ...]
    backend: str
    verdict: Verdict
    detail: str
    # "barrier", "rewrite" or "pin".
    kind: str = ""
    description: str = ""
    # The edits that did not cure it, each with what came of it.
    tried: tuple[str, ...] = ()
    # In a bundle, the model that it is in.
    model: str = ""
    # The nodes that stand for them in the repaired model's subgraph of that number.
    now: tuple[int, ...] = ()


@dataclass(frozen=True)
class Share:
    """How much of a whole model a backend ran. The numbers are 0 where that is not known."""

    backend: str
    name: str
    verdict: Verdict
    nodes: int
    delegated: int
    # The delegate's, and the stretches of nodes that TFLite runs between them.
    partitions: int


@dataclass
class Repair:
    """What `repair` did. It has either written `output`, or a `problem`."""

    model: str
    output: str = ""
    problem: str = ""
    edits: list[Edit] = field(default_factory=list)
    uncured: list[Edit] = field(default_factory=list)
    before: list[Share] = field(default_factory=list)
    after: list[Share] = field(default_factory=list)
    # In the proof on new inputs.
    invokes: int = 0


def stored_fields(value: Any) -> dict[str, Any]:
    """Any of these types for JSON. A result's empty fields are left out."""
    if isinstance(value, Result):
        return {
            k: v for k, v in vars(value).items() if v or k in ALWAYS or (k == "node" and v == 0)
        }
    if isinstance(value, Agreement):  # Without what belongs to the other kinds.
        return {k: v for k, v in vars(value).items() if v not in (None, (), "")}
    return {k: v for k, v in vars(value).items() if v or not isinstance(value, Note)}
