"""The types of arguments that name files. A flag's type is all it takes to keep its file safe."""

import enum
import os
from pathlib import Path
from typing import Any, NamedTuple

import click

from delegate import files

# An input, and the output that may replace it because it holds all that the input did.
_UPDATES = {("baseline", "write_baseline"), ("reports", "json")}


class Text(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """Any text but another flag, which would be swallowed where a value is forgotten."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if ctx and isinstance(param, click.Option):
            flags = {flag for other in ctx.command.get_params(ctx) for flag in other.opts}
            if str(value).startswith("-") and str(value).partition("=")[0] in flags:
                raise click.UsageError(f"{param.opts[-1]} needs a value, but {value} is a flag")
        return value


class _Role(enum.Enum):
    READ = enum.auto()
    WRITTEN = enum.auto()
    # Files are added to it, so it may hold inputs and other outputs.
    FOLDER = enum.auto()


class _Use(NamedTuple):
    path: Path
    role: _Role
    param: click.Parameter

    def __str__(self) -> str:
        is_flag = isinstance(self.param, click.Option)
        return f"{self.param.opts[-1] if is_flag else 'the input'} {self.path}"


class _File(Text):
    name = "file"

    def __init__(self, role: _Role, *, as_text: bool = False) -> None:
        self._role = role
        self._as_text = as_text

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(super().convert(value, param, ctx))
        if ctx and param and not files.is_stream(path):
            use = _Use(path, self._role, param)
            # Only pairs with an output can clash, and a command may have thousands of inputs.
            inputs, outputs = ctx.meta.setdefault(__name__, ([], []))
            for other in outputs if self._role is _Role.READ else inputs + outputs:
                if _overwrites(use, other) or _overwrites(other, use):
                    raise click.UsageError(f"{other} and {use} need different files")
            (inputs if self._role is _Role.READ else outputs).append(use)
        return value if self._as_text else path


def _overwrites(output: _Use, other: _Use) -> bool:
    if output.role is not _Role.WRITTEN or (other.param.name, output.param.name) in _UPDATES:
        return False
    if os.path.exists(output.path) and os.path.exists(other.path):
        return output.path.samefile(other.path)
    return Path(os.path.realpath(other.path)).is_relative_to(os.path.realpath(output.path))


TEXT = Text()
INPUT = _File(_Role.READ)
# As typed, since the loader searches for `lib.so` and not for `./lib.so`.
LIBRARY = _File(_Role.READ, as_text=True)
OUTPUT = _File(_Role.WRITTEN)
OUTPUT_FOLDER = _File(_Role.FOLDER)
