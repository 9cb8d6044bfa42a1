"""The files and folders that a user names, as one source."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from delegate.errors import InputError
from delegate.files import naming
from delegate.judging.job import Job
from delegate.sources import case_file
from delegate.sources.naming import slug

_CASE_FILE_SUFFIXES = (".json", ".jsonc", ".json5")


def jobs(paths: Sequence[Path]) -> list[Job]:
    """Everything is read at once, so that bad input stops a run before it starts."""
    found = {os.path.realpath(file): file for path in paths for file in _files(path)}
    files = list(found.values())
    everything: list[Job] = []
    for file, label in zip(files, _labels(files), strict=True):
        # A file's label can depend on its neighbours, and then so does the way back to it.
        needed = [file] if label == slug(file.stem) else paths
        origin = (
            "run",
            *(f"./{path}" if str(path).startswith("-") else str(path) for path in needed),
        )
        everything += case_file.jobs(file, label, origin)
    if not everything:
        raise InputError(f"no cases in {', '.join(map(str, paths))}")
    return everything


def _files(path: Path) -> Iterator[Path]:
    with naming(path):
        if not path.is_dir():
            yield path
            return
        for child in sorted(path.iterdir()):
            if child.name.startswith("."):
                continue
            if child.is_dir() and not child.is_symlink():
                yield from _files(child)
            elif child.is_file() and _is_case_file(child):
                yield child


def _is_case_file(path: Path) -> bool:
    """In a folder, a file of any other extension counts if it opens like a list of suites."""
    if path.name.endswith(("~", ".bak", ".orig")):
        return False
    with naming(path), path.open("rb") as file:
        start = file.read(65536).lower()
    lines = (line.strip() for line in start.removeprefix(b"\xef\xbb\xbf").splitlines())
    opening = next((line for line in lines if line and not line.startswith(b"//")), b"")
    if path.suffix.lower() in _CASE_FILE_SUFFIXES:
        # Our own reports and environments may lie beside the cases.
        return not (opening.startswith(b"{") and b'"tool": "delegate-check' in start)
    return opening.startswith((b"[", b"/*")) and b'"operator"' in start


def _labels(files: Sequence[Path]) -> list[str]:
    """A file's name without its extension. Files that share one get their folders in front."""
    parts = [[*map(slug, file.absolute().parent.parts[1:]), slug(file.stem)] for file in files]
    depths = [1] * len(files)
    while True:
        labels = ["/".join(own[-depth:]) for own, depth in zip(parts, depths, strict=True)]
        counts = Counter(labels)
        growing = [
            index
            for index, label in enumerate(labels)
            if counts[label] > 1
            and any(
                other == label and theirs != parts[index]
                for other, theirs in zip(labels, parts, strict=True)
            )
            and depths[index] < len(parts[index])
        ]
        if not growing:
            break
        for index in growing:
            depths[index] += 1
    seen: Counter[str] = Counter()
    for index, label in enumerate(labels):
        seen[label] += 1
        labels[index] = label if seen[label] == 1 else f"{label}.{seen[label]}"
    return labels
