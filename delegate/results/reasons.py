"""Why a result has its verdict, as data. reports/wording.py has the English for each reason."""

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from delegate.errors import InvalidCase, Unsupported


class Reason(str, enum.Enum):
    """A report stores the name in lower case."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[Any]) -> str:
        return name.lower()

    @classmethod
    def _missing_(cls, value: object) -> "Reason":
        return cls.OTHER  # From a later release.

    def __str__(self) -> str:
        return str(self._value_)

    def note(self, *because: "Note", **facts: Any) -> "Note":
        return Note(self, facts, because)

    OTHER = enum.auto()

    # An answer differs.
    WRONG_COUNT = enum.auto()
    WRONG_TYPE = enum.auto()
    WRONG_SHAPE = enum.auto()
    WRONG_VALUES = enum.auto()
    LATER_INVOKE = enum.auto()
    STATE_RESET = enum.auto()
    PLAIN_IS_OFF = enum.auto()
    DIFFERS_FROM_PLAIN = enum.auto()
    DEVIATION = enum.auto()
    WORST_SAMPLE = enum.auto()
    ON_SEEDED_INPUT = enum.auto()

    # Who ran what.
    DECLINED = enum.auto()
    TOOK_NO_NODE = enum.auto()
    FALLBACK_DIFFERS = enum.auto()
    PLAN = enum.auto()
    PARTLY_DELEGATED = enum.auto()
    DELEGATE_SAID = enum.auto()
    PINNED = enum.auto()
    LEFT_IN_MODEL = enum.auto()
    PERHAPS_LEFT_IN_MODEL = enum.auto()
    TAKEN_ONLY_IN_MODEL = enum.auto()
    NEVER_RUNS = enum.auto()
    RIGHT_IN_PLACE = enum.auto()
    LATENT_FAULT = enum.auto()

    # It raised, died or hung.
    RAISED = enum.auto()
    NEEDS_STATIC_SHAPES = enum.auto()
    DIED = enum.auto()
    HUNG = enum.auto()
    MAY_BE_SLOW = enum.auto()
    CHANGED_ALONE = enum.auto()
    NOT_CONFIRMED = enum.auto()
    FAILED_WHEN_TIMED = enum.auto()
    ENDED_THE_RUN = enum.auto()
    DIED_WHEN_EXPOSED = enum.auto()

    # Several nodes: who is to blame, or why the error is only rounding.
    NODE_WRONG_ALONE = enum.auto()
    NODE_WRONG_BESIDE_OTHERS = enum.auto()
    NODE_WRONG_IN_PLACE = enum.auto()
    NO_SINGLE_NODE = enum.auto()
    STRETCH_WRONG = enum.auto()
    HIDDEN_FROM_OUTPUTS = enum.auto()
    ROUNDING_ADDS_UP = enum.auto()
    WITHIN_ROUNDING = enum.auto()
    RIGHT_IN_STRETCHES = enum.auto()

    # A whole model: another run that it depends on, and what applications do with it.
    IN_PART = enum.auto()
    AT_SIZE = enum.auto()
    ON_SAMPLE = enum.auto()
    AT_STEP = enum.auto()
    REST_IS_RIGHT = enum.auto()
    DEFAULT_DELEGATE = enum.auto()
    OUTPUT_NEVER_VARIES = enum.auto()
    OPERANDS_NEVER_VARY = enum.auto()
    ALLOWED_BY_MODEL = enum.auto()
    WHEN_DESTROYED = enum.auto()
    AS_PLAIN_RUN = enum.auto()
    NO_PLAIN_RUN = enum.auto()
    WHEN_CACHED = enum.auto()
    WHEN_INTERLEAVED = enum.auto()
    WHEN_RESIZED = enum.auto()
    WHEN_REPEATED = enum.auto()
    WHEN_RELOADED = enum.auto()
    ON_THREADS = enum.auto()
    MEMORY_GROWS = enum.auto()
    DOES_NOT_LOAD = enum.auto()
    TOOK_THE_BOARD_DOWN = enum.auto()

    # Why rounding cannot be told from a fault.
    ROUNDING_OR_FAULT = enum.auto()
    NOT_EXPOSED = enum.auto()
    FAILS_WHEN_EXPOSED = enum.auto()
    WRONG_ONLY_EXPOSED = enum.auto()
    NODE_UNJUDGED = enum.auto()
    NODE_NOT_ALONE = enum.auto()
    STRETCH_UNJUDGED = enum.auto()
    ROUNDING_IS_GROSS = enum.auto()

    # What it was held to.
    LEFT_OPEN = enum.auto()
    OWN_TOLERANCE = enum.auto()
    NO_REFERENCE_KERNEL = enum.auto()
    REFERENCE_KERNEL_IS_OFF = enum.auto()
    REFERENCE_OFF_AT_NODE = enum.auto()
    KERNELS_DISAGREE = enum.auto()
    EXPECTED_ROUNDED = enum.auto()
    EXPECTED_DISAGREES = enum.auto()
    EXPECTED_FROM_KERNEL = enum.auto()
    EXPECTED_FROM_NUMPY = enum.auto()
    INVENTED_INPUTS = enum.auto()
    NOT_TAKEN = enum.auto()

    # What in the model explains it.
    BROKEN_RULE = enum.auto()
    OUTPUT_SCALE = enum.auto()
    WEIGHTS_ZERO_POINT = enum.auto()
    BIAS_ZERO_POINT = enum.auto()
    BIAS_SCALE_COUNT = enum.auto()
    BIAS_SCALE = enum.auto()
    ABSURD_SCALE = enum.auto()
    OPERAND_BEYOND_FLOAT16 = enum.auto()
    OUTPUT_BEYOND_FLOAT16 = enum.auto()
    ANGLE_BEYOND_FLOAT16 = enum.auto()
    SHAPE_FROM_NODE = enum.auto()
    SHAPE_FROM_INPUT = enum.auto()
    SHAPE_FROM_VALUES = enum.auto()
    AT_NODE = enum.auto()

    # A model compiled for an NPU.
    COMPILED_WORKS = enum.auto()
    NEEDS_REFERENCE = enum.auto()
    NEEDS_STEPS = enum.auto()
    NOT_WRITTEN = enum.auto()
    NOT_REPEATED = enum.auto()
    NOT_CLAIMED = enum.auto()
    ONLY_COMPILED = enum.auto()
    NO_CPU = enum.auto()
    NO_STATE = enum.auto()

    # It was not run.
    CANNOT_RUN = enum.auto()
    INVALID_CASE = enum.auto()
    BACKEND_ABSENT = enum.auto()
    TFLITE_REJECTS = enum.auto()
    TFLITE_DIES = enum.auto()
    LACKS_CUSTOM_OPERATOR = enum.auto()
    REFERENCE_TOO_SLOW = enum.auto()
    STOPS_AT_NODE = enum.auto()
    UNREADABLE_TYPE = enum.auto()
    CONTROL_FLOW = enum.auto()
    CANNOT_BE_CUT = enum.auto()
    NO_OUTPUT = enum.auto()
    NO_MODEL_OUTPUT = enum.auto()
    RANDOM_OUTPUT = enum.auto()
    RANDOM_NODE = enum.auto()
    SHAPE_FROM_ROUNDING = enum.auto()


class Symptom(str, enum.Enum):
    """How a failure looks. Reports store these values, and failures are grouped by them."""

    WRONG_COUNT = "wrong number of outputs"
    WRONG_TYPE = "wrong type"
    WRONG_SHAPE = "wrong shape"
    WRONG_VALUES = "wrong values"
    ZEROS = "zeros for values"
    NOT_WRITTEN = "output not written"
    LOST_SIGN = "sign of zero lost"
    CLAMPED = "infinity moved as the largest float"
    NOT_FINITE = "NaN or infinity mishandled"
    ROUNDED = "integers rounded like floats"
    SECOND_INVOKE = "wrong on the second invoke"
    LATER_INVOKE = "wrong on a later invoke"
    NOT_REPEATED = "does not repeat itself"
    FAILS_WHEN_TIMED = "fails when timed"
    LEAKS = "memory grows"
    ENDED_THE_RUN = "ended the whole run"

    def __str__(self) -> str:
        return self._value_


@dataclass(frozen=True)
class Note:
    """One thing that is said of a result. Facts are what JSON holds, so no NaN or infinity."""

    reason: Reason
    facts: dict[str, Any] = field(default_factory=dict)
    because: tuple["Note", ...] = ()

    @staticmethod
    def of(problem: Unsupported) -> "Note":
        """Readers and references raise it with a message, and the rest with a note."""
        if isinstance(why := problem.args[0], Note):
            return why
        reason = Reason.INVALID_CASE if isinstance(problem, InvalidCase) else Reason.CANNOT_RUN
        return reason.note(message=str(why))

    def __str__(self) -> str:
        from delegate.reports.wording import sentence

        return sentence(self)


BEYOND_FLOAT16 = (
    *(Reason.OUTPUT_BEYOND_FLOAT16, Reason.OPERAND_BEYOND_FLOAT16, Reason.ANGLE_BEYOND_FLOAT16),
)


def walk(notes: Iterable[Note]) -> Iterator[Note]:
    """Each note, and then its causes."""
    for note in notes:
        yield note
        yield from walk(note.because)


def detail(notes: Iterable[Note]) -> str:
    return "; ".join(map(str, notes))
