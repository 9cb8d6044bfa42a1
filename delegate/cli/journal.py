"""`--journal`: what makes two commands the same run."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import click

import delegate
from delegate.backends.environment import Environment
from delegate.files import naming
from delegate.results.stored.journal import Journal

# These change no result, so a run may go on with others.
_FREE = (
    *("json", "junit", "html", "lava", "explorer", "baseline", "write_baseline", "journal"),
    *("require_delegation", "save_failures", "save_real_data", "jobs", "exclusive", "verbose"),
    "board_reset",
)
_FACTS = (
    *("tool", "board", "cpu", "gpu", "architecture", "os", "emulated"),
    *("runtime", "runtime_version", "delegate", "armnn", "compiler", "backends"),
)


def open_journal(
    path: Path, facts: Environment, inputs: Iterable[Path], libraries: Mapping[str, str]
) -> Journal:
    """Once the backends are loaded. `inputs` are the files that the tests come from."""
    context = click.get_current_context()
    run: dict[str, object] = {"the command": context.command.name}
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if parameter.name not in _FREE and value:
            words = value if isinstance(value, tuple) else (value,)
            run[parameter.opts[-1]] = " ".join(map(str, words))
    run |= {f"the {name.replace('_', ' ')}": getattr(facts, name) for name in _FACTS}
    run |= {f"the digest of {library}": digest for library, digest in libraries.items()}
    package = Path(delegate.__file__).parent
    sources = (path for path in sorted(package.rglob("*")) if path.suffix in (".py", ".c", ".json"))
    run["the digest of the tool"] = hashlib.sha256(
        str([*map(_digest, sources)]).encode()
    ).hexdigest()[:16]
    for file in inputs:
        if os.path.isfile(file):
            run[f"the digest of {file}"] = _digest(file)
    return Journal(path, run, facts)


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with naming(path), path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()[:16]
