"""The ways in which a request or a case can be turned down."""

import enum
import traceback


class ExitCode(enum.IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    INTERRUPTED = 130


class InputError(Exception):
    """Bad usage, a bad file, or a backend that cannot be loaded. The message is for the user."""

    status = ExitCode.BAD_INPUT

    def __init__(self, problem: str, *, remedy: str = "") -> None:
        super().__init__(problem)
        self.problem, self.remedy = problem, remedy

    def __str__(self) -> str:
        return "; ".join(filter(None, [self.problem, self.remedy]))


class BackendHangs(InputError):
    """Every further case would only wait for its time limit. Those so far have failed."""

    status = ExitCode.FAILED


class ForkServerEnded(InputError):
    """Something killed it, and with it every worker."""


class LoadError(InputError):
    """A backend does not load."""

    def __init__(
        self,
        message: str,
        *,
        cause: str = "",
        remedy: str = "",
        absent: bool = False,
        whole_library: bool = False,
        died: bool = False,
    ) -> None:
        """`absent`: it is just not there. `whole_library`: nor would any other of its library."""
        super().__init__(message, remedy=remedy)
        self.cause, self.absent = cause or message, absent
        self.whole_library, self.died = whole_library, died


class InternalError(Exception):
    """A fault in our own code. It is never a verdict."""

    @classmethod
    def of(cls, error: BaseException) -> "InternalError":
        if isinstance(error, cls):
            return error
        if isinstance(error, MemoryError):
            return cls(f"delegate-check itself ran out of memory: {error}".rstrip(": "))
        # Without the frames that only lead from the command to the work.
        frames = traceback.format_tb(error.__traceback__)[-5:]
        return cls(f"{type(error).__name__}: {error}\n{''.join(frames)}".rstrip())


class Unsupported(Exception):
    """One case cannot be run. It gets the verdict `unsupported` and its neighbours go on."""


class InvalidCase(Unsupported):
    """A well-formed case that its operator does not define."""

    def __str__(self) -> str:
        return f"invalid case: {super().__str__()}"


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidCase(problem)
