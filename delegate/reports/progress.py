"""A progress line for long runs, on a terminal only."""

import shutil
import sys
import threading
from collections.abc import Callable

_REFRESH_SECONDS = 0.5
_BAR = 24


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

    def _draw_until_finished(self) -> None:
        total = 0
        while not self._finished.wait(_REFRESH_SECONDS):
            # Counting a sweep takes a while, so it waits until the run has proved long.
            total = total or max(1, self._count_total())
            bar = ("#" * (_BAR * self.done // total)).ljust(_BAR, ".")
            with self._lock:
                if not self._finished.is_set():
                    self._draw(
                        f"[{bar}] {self.done:,}/{total:,} {self.label}, {self.failed:,} failed"
                    )

    def _draw(self, line: str) -> None:
        sys.stderr.write(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K")
        sys.stderr.flush()
