"""Ctrl-C and SIGTERM stop a run, and never cost its report."""

import contextlib
import signal
from collections.abc import Iterator

_STOPS = (signal.SIGINT, signal.SIGTERM)


def stop_at_first_signal() -> None:
    """Later signals do nothing: `timeout` and some farms send theirs twice."""
    for number in _STOPS:
        signal.signal(number, _stop)


@contextlib.contextmanager
def ignored() -> Iterator[None]:
    handlers = [signal.signal(number, _carry_on) for number in _STOPS]
    try:
        yield
    finally:
        for number, handler in zip(_STOPS, handlers, strict=True):
            signal.signal(number, handler)


def _stop(*_: object) -> None:
    for number in _STOPS:
        signal.signal(number, _carry_on)
    raise KeyboardInterrupt


def _carry_on(*_: object) -> None:
    """Unlike SIG_IGN, this is not inherited by child processes."""
