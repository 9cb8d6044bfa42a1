"""The files and folders that a user names, as one source."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from delegate import shell
from delegate.engine.run.job import Job
from delegate.errors import InputError
from delegate.files import naming
from delegate.sources.cases import case_file
from delegate.sources.naming import labels, slug

_CASE_FILE_SUFFIXES = (".json", ".jsonc", ".json5")
_ONNX_MODEL = "model.onnx"
# ONNX's runner keeps its own tolerances in this file, beside the model.
_ONNX_SETTINGS = "data.json"


def jobs(paths: Sequence[Path]) -> list[Job]:
    """Everything is read at once, so that bad input stops a run before it starts."""
    found = {os.path.realpath(file): file for path in paths for file in case_files(path)}
    files = list(found.values())
    everything: list[Job] = []
    for file, label in zip(files, labels([*map(_names, files)]), strict=True):
        # A file's label can depend on its neighbours, and then so does the way back to it.
        needed = [file] if label == _names(file)[-1] else paths
        origin = ("run", *shell.positional(needed))
        read = _onnx_jobs if _is_onnx(file) else case_file.jobs
        everything += read(file, label, origin)
    if not everything:
        raise InputError(f"no cases in {', '.join(map(str, paths))}")
    return everything


def case_files(path: Path) -> Iterator[Path]:
    with naming(path):
        if not path.is_dir():
            if path.suffix.lower() == ".tflite":
                raise InputError(f"{path}: not a case file; use `delegate-check model` for a model")
            yield path
            return
        for child in sorted(path.iterdir()):
            if child.name.startswith("."):
                continue
            if child.is_dir() and not child.is_symlink():
                yield from case_files(child)
            elif child.is_file() and (child.name.lower() == _ONNX_MODEL or _is_case_file(child)):
                yield child


def _is_case_file(path: Path) -> bool:
    """In a folder, a file of any other extension counts if it opens like a list of suites."""
    if path.name.endswith(("~", ".bak", ".orig")):
        return False
    if path.name == _ONNX_SETTINGS and path.with_name(_ONNX_MODEL).exists():
        return False
    with naming(path), path.open("rb") as file:
        start = file.read(65536).lower()
    lines = (line.strip() for line in start.removeprefix(b"\xef\xbb\xbf").splitlines())
    opening = next((line for line in lines if line and not line.startswith(b"//")), b"")
    if path.suffix.lower() in _CASE_FILE_SUFFIXES:
        # Our own reports and environments may lie beside the cases.
        return not (opening.startswith(b"{") and b'"tool": "delegate-check' in start)
    return opening.startswith((b"[", b"/*")) and b'"operator"' in start


def _is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def _onnx_jobs(path: Path, label: str, origin: tuple[str, ...]) -> Iterator[Job]:
    try:
        from delegate.sources.cases import onnx_tests
    except ImportError as error:
        raise InputError(
            f"{path}: reading ONNX's tests needs the onnx package ({error}); "
            "run: pip install 'delegate-check[onnx]'"
        ) from None
    return onnx_tests.jobs(path, label, origin)


def _names(file: Path) -> tuple[str, ...]:
    """The way to a file, without its extension. An ONNX test goes by its folder."""
    if _is_onnx(file):
        return tuple(map(slug, file.parent.resolve().parts))
    return (*map(slug, file.absolute().parent.parts[1:]), slug(file.stem))
