"""Ctrl-C, SIGTERM and SIGHUP stop a run, and never cost its report."""

import contextlib
import signal
from collections.abc import Callable, Iterator

from delegate.errors import InputError


@contextlib.contextmanager
def stopping_at_first_signal() -> Iterator[None]:
    """It raises KeyboardInterrupt. Later ones do nothing: `timeout` and some farms send two."""
    stopped = False

    def stop(*_: object) -> None:
        nonlocal stopped
        stopped = True
        _handle(_carry_on)
        raise KeyboardInterrupt

    _handle(stop)
    try:
        yield
    except Exception as error:
        # An import that is cut short raises errors of its own, and so does a terminal that hung up.
        if stopped and not isinstance(error, InputError):
            raise KeyboardInterrupt from None
        raise
    finally:
        _handle(_carry_on)


@contextlib.contextmanager
def ignored() -> Iterator[None]:
    handlers = {number: signal.signal(number, _carry_on) for number in _stops()}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _stops() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


def _handle(handler: Callable[..., None]) -> None:
    for number in _stops():
        signal.signal(number, handler)


def _carry_on(*_: object) -> None:
    """Unlike SIG_IGN, this is not inherited by child processes."""
