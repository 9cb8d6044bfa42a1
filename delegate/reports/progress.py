"""A progress line for long runs, on a terminal only."""

import contextlib
import math
import shutil
import sys
import threading
import time
from collections.abc import Callable

from delegate.reports.console import Piece, say

_REFRESH_SECONDS = 0.5
_BAR = 24
# Before this, start-up would make up most of an estimate.
_SECONDS_BEFORE_ESTIMATE = 3


class Progress:
    """A thread draws it, so it costs the run nothing and stays alive through a slow case."""

    def __init__(self, count_total: Callable[[], int]) -> None:
        self.label = ""
        self.done = 0
        self.failed = 0
        self._count_total = count_total
        self._finished = threading.Event()
        self._lock = threading.Lock()

    def __enter__(self) -> "Progress":
        if sys.stderr.isatty():
            threading.Thread(target=self._draw_until_finished, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._finished.set()
            if sys.stderr.isatty():
                self._draw("")

    def tell(self, *pieces: Piece) -> None:
        """A line that stays, on a terminal or not."""
        with self._lock:
            if sys.stderr.isatty():
                self._draw("")
            say(*pieces, error=True)

    def _draw_until_finished(self) -> None:
        total, start, done_before = 0, time.monotonic(), self.done
        while not self._finished.wait(_REFRESH_SECONDS):
            # Counting a sweep takes a while, so it waits until the run has proved long.
            total = total or self._count_total()
            bar = ("#" * (_BAR * self.done // max(1, total))).ljust(_BAR, ".")
            line = f"[{bar}] {self.done:,}/{total:,} {self.label}, {self.failed:,} failed"
            line = line if total else f"{self.label}: {time.monotonic() - start:.0f} s"
            left = time_left(time.monotonic() - start, self.done - done_before, total - self.done)
            with self._lock:
                if not self._finished.is_set():
                    self._draw(f"{line}, {left} left" if left else line)

    def _draw(self, line: str) -> None:
        with contextlib.suppress(OSError):  # The terminal may have hung up.
            sys.stderr.write(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K")
            sys.stderr.flush()


def time_left(elapsed: float, done: int, to_do: int) -> str:
    """At the pace so far. Empty while there is too little to go by."""
    if elapsed < _SECONDS_BEFORE_ESTIMATE or done <= 0 or to_do <= 0:
        return ""
    seconds = math.ceil(elapsed / done * to_do)
    if seconds < 100:
        return f"{seconds} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
