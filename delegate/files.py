"""Reading the user's files and writing ours, with errors that name the file."""

import codecs
import contextlib
import io
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from delegate import limits
from delegate.errors import InputError


@contextlib.contextmanager
def naming(path: Path, action: str = "read") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot {action} it: {error.strerror or error}") from None


@contextlib.contextmanager
def needing_scratch_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot keep temporary files in {tempfile.gettempdir()}: {error.strerror or error}; "
            "make room there, or set TMPDIR to another folder"
        ) from None


def scratch_file() -> io.FileIO:
    """It has no name, so it goes with the process, however that ends."""
    with needing_scratch_space():
        return tempfile.TemporaryFile(buffering=0)


def scratch_path(resources: contextlib.ExitStack) -> Path:
    """Of such a file, by which workers reach it through this process until `resources` closes."""
    return Path(f"/proc/{os.getpid()}/fd/{resources.enter_context(scratch_file()).fileno()}")


def write_scratch(file: IO[bytes], data: bytes) -> None:
    with needing_scratch_space():
        while data:  # On a full disk, the second write raises.
            data = data[file.write(data) :]


def visible_files(folder: Path) -> Iterator[Path]:
    """In it and in its subfolders, sorted. A link to a folder is followed once."""
    seen = set()
    with naming(folder):
        waiting = [folder]
        while waiting:
            if not (path := waiting.pop()).is_dir():
                yield path
            elif (real := path.resolve()) not in seen:
                seen.add(real)
                children = (child for child in path.iterdir() if not child.name.startswith("."))
                waiting += sorted(children, reverse=True)


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    with naming(path), path.open("rb") as file:
        # A pipe or a device has no size to ask for, so the read is bounded too.
        too_large = (
            os.fstat(file.fileno()).st_size > limit or len(data := file.read(limit + 1)) > limit
        )
    if too_large:
        raise InputError(f"{path}: larger than the limit of {limit // limits.MIB} MiB")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line}: not UTF-8 text; save the file as UTF-8") from None


def check_writable(path: Path, *, over_a_model: bool = False) -> None:
    """Fail before a long run, not after it."""
    with naming(path, "write"):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            raise InputError(f"{path}: cannot write it: it is a folder")
        if path.is_file() and not is_stream(path) and _holds_an_input(path, over_a_model):
            raise InputError(
                f"{path}: that would overwrite a case file, a model or other binary file"
            )
        if not os.access(path if is_stream(path) else path.resolve().parent, os.W_OK):
            raise InputError(f"{path}: cannot write it: its folder is not writable")


def _holds_an_input(path: Path, but_a_model: bool) -> bool:
    """An input takes an output's place when the name after a flag such as --json is forgotten."""
    with path.open("rb") as file:
        start = file.read(65536)
    if start[4:8] == b"TFL3" or path.suffix.lower() in (".task", ".litertlm"):
        return not but_a_model
    opens_a_list = start.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"[", b"/"))
    # Not by its zeros, since a board that resets may leave those in an earlier report.
    is_binary = re.search(rb"[\x01-\x08\x0e-\x1a]", start[:64])
    return bool(is_binary) or (opens_a_list and b'"operator"' in start.lower())


def make_folder(path: Path) -> None:
    with naming(path, "write"):
        path.mkdir(parents=True, exist_ok=True)
    if not os.access(path, os.W_OK):
        raise InputError(f"{path}: cannot write it: the folder is not writable")


def is_stream(path: Path) -> bool:
    """A device or a pipe, or a name for an open file such as /dev/stdout."""
    if os.path.isfile(path):
        return bool(re.fullmatch(r"/dev/std\w+|/(dev|proc/\w+)/fd/\d+", str(path)))
    return os.path.exists(path) and not os.path.isdir(path)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[str]]:
    """A text file that takes the place of `path` only once it is whole."""
    with naming(path, "write"):
        if is_stream(path):  # Such as /dev/stdout, which must not be renamed over.
            with path.open("a", encoding="utf-8", errors="backslashreplace") as stream:
                yield stream
            return
        target = path.resolve()
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            with partial.open("w", encoding="utf-8", errors="backslashreplace") as file:
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
