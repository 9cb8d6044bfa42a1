"""From a case file's text to its entries, with errors that name the place."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyjson5
from pydantic_core import SchemaValidator, ValidationError

from delegate import limits
from delegate.errors import InputError
from delegate.files import read_text
from delegate.sources.cases.case_format import KEYS, CaseEntry, SuiteEntry
from delegate.sources.cases.case_schema import schema_of
from delegate.spelling import suggestion

_SUITE, _CASE = SchemaValidator(schema_of(SuiteEntry)), SchemaValidator(schema_of(CaseEntry))
_PLAIN_WORDS = {
    "missing": "is missing",
    "unexpected_keyword_argument": "is an unknown key",
    "dataclass_type": "should be an object",
}
_OTHERS_WORDS = {"shape": "dims", "values": "data"}
# Roughly what the value, object, list or string that each character stands for takes in memory.
_BYTES_EACH = {",": 40, "{": 130, "[": 130, '"': 30, "'": 30, ":": 80}


def read_cases(path: Path) -> Iterator[tuple[str, SuiteEntry, int, CaseEntry]]:
    """Each case with its place, its suite and its number there. `suite.cases` is left empty.

    One at a time, so that the first error comes at once and what has been read can be freed.
    """
    for position, suite in enumerate(_taken(_document(path))):
        place, cases = f"{path}: [{position}]", []
        _spell_keys(suite, path)
        if isinstance(suite, dict) and isinstance(suite.get("cases"), list):
            cases, suite["cases"] = suite["cases"], []
        entry = _validated(_SUITE, suite, place)
        for number, case in enumerate(_taken(cases)):
            _spell_keys(case, path)
            its_place = f"{place}.cases[{number}]"
            yield its_place, entry, number, _validated(_CASE, case, its_place)


def _document(path: Path) -> list[Any]:
    text = read_text(path)
    memory = 2 * len(text) + sum(text.count(mark) * size for mark, size in _BYTES_EACH.items())
    if memory > limits.MEMORY:
        raise InputError(
            f"{path}: reading it would take about {memory // limits.MIB:,} MiB of memory, over "
            f"this machine's limit of {limits.MEMORY // limits.MIB:,} MiB; split it up"
        )
    try:
        document = pyjson5.decode(text, maxdepth=limits.NESTING)
    except pyjson5.Json5DecoderException as error:
        raise InputError(f"{path}: {_syntax_problem(text, error)}") from None
    if not isinstance(document, list):
        raise InputError(f"{path}: not a case file: it should be a list of suites")
    return document


def _taken(items: list[Any]) -> Iterator[Any]:
    items.reverse()
    while items:
        yield items.pop()


def _validated(validator: SchemaValidator, value: Any, place: str) -> Any:
    try:
        return validator.validate_python(value)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_input=False)
    # A misspelt key is also a missing one, and says more.
    unknown = (each for each in errors if each["type"] == "unexpected_keyword_argument")
    first = next(unknown, errors[0])
    place += "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in first["loc"])
    cause = _PLAIN_WORDS.get(first["type"]) or first["msg"].removeprefix("Input ")
    if first["type"] == "unexpected_keyword_argument":
        key = str(first["loc"][-1])
        cause += suggestion(_OTHERS_WORDS.get(key.lower(), key), KEYS.values())
    raise InputError(f"{place} {cause}")


def _syntax_problem(text: str, error: pyjson5.Json5DecoderException) -> str:
    """pyjson5 counts characters and names them by code point; people want lines and letters."""
    message = str(error.message)
    near = re.search(r"( starting)? near (\d+)", message)
    before = text[: max(0, int(near[2]) - 1)] if near else text
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    if isinstance(error, pyjson5.Json5NestingTooDeep):
        return f"line {line}, column {column}: nested deeper than the limit of {limits.NESTING}"
    message = re.sub(r"( starting)? near \d+|\bb(?=')", "", message)
    message = re.sub(r"U\+([0-9a-f]{4,6})", lambda code: repr(chr(int(code[1], 16))), message)
    return f"line {line}, column {column}: broken JSON: {message}"


def _spell_keys(value: Any, path: Path) -> None:
    """In place, and not yet within a suite's cases."""
    if isinstance(value, list):
        for item in value:
            _spell_keys(item, path)
    elif isinstance(value, dict):
        given = list(value.items())
        value.clear()
        for key, item in given:
            ours = KEYS.get(key.lower(), key)
            if ours in value:
                raise InputError(f"{path}: the key {ours!r} is given twice, in different spellings")
            if not key.startswith(("$", "_")):  # JSON's usual stand-ins for comments.
                value[ours] = item
            if ours in value and ours not in ("data", "second", "cases"):
                _spell_keys(item, path)
