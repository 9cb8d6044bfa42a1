"""Where backends run, as the main process sees it: this machine, or a board."""

import contextlib
import functools
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from delegate.backends.board.address import Board
from delegate.backends.environment import Environment
from delegate.backends.spec import BackendSpec
from delegate.files import needing_scratch_space


class Place:
    """This machine."""

    sysfs = Path("/sys")

    def __init__(self) -> None:
        self._resources = contextlib.ExitStack()

    @functools.cached_property
    def _scratch(self) -> str:
        return self._resources.enter_context(Place.private_folder(self))

    def open(self, environment: Environment) -> None:
        """Make it ready, once, and note its facts. Raises InputError."""

    def located(self, backend: BackendSpec) -> BackendSpec:
        """With all that a worker needs in order to reach it."""
        return replace(backend, scratch=self._scratch) if backend.compiles else backend

    def recover(self) -> None:
        """Reach it again, if it was lost. Raises InputError."""

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Around each piece of a thread's work."""
        yield

    @contextlib.contextmanager
    def private_folder(self) -> Iterator[str]:
        with needing_scratch_space():
            folder = tempfile.TemporaryDirectory(prefix="delegate-check.")
        with folder as path:
            yield path

    def create(self, files: Iterable[str]) -> None:
        for file in files:
            Path(file).touch()

    def system_files(self, pattern: str) -> dict[str, str]:
        """The text of each file under /sys that matches."""
        found = {}
        for path in sorted(self.sysfs.glob(pattern)):
            with contextlib.suppress(OSError):  # As for a core that is off.
                found[str(path)] = path.read_text(errors="replace").strip()
        return found

    def close(self) -> None:
        """Leave nothing behind."""
        self._resources.close()


def place_for(board: Board | None, timeout: float) -> Place:
    if not board:
        return Place()
    from delegate.backends.board.connection import Connection

    return Connection(board, timeout)
