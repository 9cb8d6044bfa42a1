"""The ways in which a request or a case can be turned down."""

import enum


class ExitCode(enum.IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    INTERRUPTED = 130


class InputError(Exception):
    """Bad usage, a bad file, or a backend that cannot be loaded. The message is for the user."""


class Unsupported(Exception):
    """One case cannot be run. It gets the verdict `unsupported` and its neighbours go on."""


class InvalidCase(Unsupported):
    """A well-formed case that its operator does not define."""

    def __str__(self) -> str:
        return f"invalid case: {super().__str__()}"


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidCase(problem)
