"""Reading saved JSON reports. Their results wait in a temporary file."""

import codecs
import io
import math
import os
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import pydantic

from delegate import files
from delegate.backends.environment import Environment
from delegate.errors import InputError
from delegate.results import reasons
from delegate.results.result import FORMAT, Finding, LayerTime, Repair, Result, StepTime
from delegate.results.stored import journal, json_stream

# The type of each member of a report, or of its items. Fields that they lack are ignored.
_LISTS: dict[str, pydantic.TypeAdapter[Any]] = {
    "boards": (_ENVIRONMENT := pydantic.TypeAdapter(Environment)),
    "findings": pydantic.TypeAdapter(Finding),
    "results": pydantic.TypeAdapter(Result),
}


class _Invalid(InputError):
    """Sound JSON that does not hold what format 1 should."""


def key(result: Result) -> str:
    """What makes two results the same test. One string takes half the memory of a pair."""
    return f"{result.id}\0{result.backend}"


@dataclass
class Part:
    """What one file holds about one board."""

    spool: IO[bytes]
    environment: Environment = field(default_factory=Environment)
    findings: list[Finding] = field(default_factory=list)
    repair: Repair | None = None
    # Where each result is in the spool, by its key.
    places: dict[str, int] = field(default_factory=dict)

    def add(self, result: Result) -> None:
        if (its_key := key(result)) in self.places:
            raise _Invalid(f"it has two results for {result.id} on {result.backend}")
        self.places[its_key] = self.spool.tell()
        files.write_scratch(
            self.spool, pickle.dumps(replace(result, board="") if result.board else result)
        )

    def results(self) -> Iterator[Result]:
        for place in self.places.values():
            self.spool.seek(place)
            yield pickle.load(self.spool)


def read(path: Path, spool: IO[bytes]) -> list[Part]:
    """A part for each board in the report. Read every file before any part's results."""
    with files.naming(path), path.open("rb") as raw:
        file = io.TextIOWrapper(raw, "utf-8-sig")
        try:
            if os.fstat(file.fileno()).st_size > json_stream.FILE_BYTES:
                raise InputError(json_stream.TOO_LARGE)
            is_journal = raw.peek().removeprefix(codecs.BOM_UTF8).startswith(journal.START)
            parts = [_from_journal(raw, spool)] if is_journal else _Reader(spool).read(file)
        except UnicodeDecodeError:
            raise InputError(f"{path}: not UTF-8 text, so not a report as --json writes") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    for part in parts:
        part.environment.board = part.environment.board or path.stem
    return parts


def _from_journal(file: IO[bytes], spool: IO[bytes]) -> Part:
    part, is_finished = Part(spool), False
    for _, entry in journal.entries(file):
        if "result" in entry:
            part.add(result_from(entry["result"], "a result"))
        if "environment" in entry:
            part.environment = _validated(_ENVIRONMENT, entry["environment"], "environment")
            is_finished = bool(entry.get("finished"))
    part.environment.interrupted = not is_finished
    return part


def result_from(value: Any, place: str) -> Result:
    result: Result = _validated(_LISTS["results"], value, place)
    _check(result, place)
    return result


class _Reader:
    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._parts: dict[str, Part] = {}
        self._environment = Environment()
        self._boards: list[Environment] = []

    def read(self, file: IO[str]) -> list[Part]:
        seen: set[str] = set()
        format, problem = None, None
        for name, value in json_stream.members(file):
            if name in seen:
                raise InputError(f"not a report: it has {name!r} twice")
            seen.add(name)
            if name == "format":
                format = value
            elif not problem:
                try:
                    self._take(name, value)
                except _Invalid as error:
                    problem = error  # A newer format may explain it, and may be named further on.
        if type(format) is int and format > FORMAT:
            raise InputError(
                f"its format is {format}, and this release reads format {FORMAT}; "
                "upgrade delegate-check"
            )
        for name in ("format", "environment", "results"):
            if name not in seen:
                raise InputError(f"not a report: it has no {name!r}")
        if type(format) is not int or format != FORMAT:
            raise InputError(f"not a report: its 'format' should be the number {FORMAT}")
        if problem:
            raise problem
        return self._with_environments()

    def _take(self, name: str, value: Any) -> None:
        if name == "environment":
            self._environment = _validated(_ENVIRONMENT, value, name)
        elif name == "repair":
            self._part("").repair = _validated(pydantic.TypeAdapter(Repair | None), value, name)
        elif name in _LISTS:
            if not isinstance(value, Iterator):
                raise _Invalid(f"{name} should be a list")
            for number, item in enumerate(value):
                place = f"{name}[{number}]"
                self._keep(_validated(_LISTS[name], item, place), place)

    def _keep(self, item: Environment | Finding | Result, place: str) -> None:
        if isinstance(item, Environment):
            self._boards.append(item)
        elif isinstance(item, Finding):
            _check(item.shrunk or item.smallest, place)
            self._part(item.smallest.board).findings.append(item)
        else:
            _check(item, place)
            self._part(item.board).add(item)

    def _part(self, board: str) -> Part:
        if board not in self._parts:
            self._parts[board] = Part(self._spool)
        return self._parts[board]

    def _with_environments(self) -> list[Part]:
        environments = {board.board: board for board in self._boards}
        for board in self._parts or ([] if environments else [""]):
            name = board or self._environment.board
            environments.setdefault(board, replace(self._environment, board=name))
        return [replace(self._part(name), environment=env) for name, env in environments.items()]


def _validated(kind: pydantic.TypeAdapter[Any], value: Any, place: str) -> Any:
    try:
        return kind.validate_python(value)
    except pydantic.ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        place += "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in first["loc"])
        words = {"missing": "is missing", "dataclass_type": "should be an object"}
        cause = words.get(first["type"]) or first["msg"].removeprefix("Input ")
        raise _Invalid(f"{place} {cause}") from None


def _check(result: Result, place: str) -> None:
    """What the reports rely on and the types cannot say."""
    if (d := result.difference) and not (
        any(d.window_differs)
        and len(d.window_differs) == len(d.window_expected) == len(d.window_actual)
    ):
        raise _Invalid(f"{place}.difference should have windows of one length that differ")
    if (v := result.deviation) and not all(map(math.isfinite, (v.error, v.spread, v.allowed))):
        raise _Invalid(f"{place}.deviation should hold finite numbers")
    try:
        reasons.detail(reasons.walk(result.notes))
    except (LookupError, TypeError, ValueError, AttributeError):
        raise _Invalid(f"{place}.notes should hold the facts of their reasons") from None
    if t := result.timing:
        parts: list[StepTime | LayerTime] = [*t.steps, *(p for s in t.steps for p in s.layers)]
        times = t.low_ms, t.high_ms, t.load_ms, t.first_ms, t.peak_mb, *(p.median_ms for p in parts)
        is_sound = 0 < t.median_ms < math.inf and all(0 <= time < math.inf for time in times)
        if not is_sound or not all(part.nodes for part in parts):
            raise _Invalid(f"{place}.timing should hold finite times, and steps with nodes")
