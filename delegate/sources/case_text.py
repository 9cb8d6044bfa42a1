"""From a case file's text to its entries, with errors that name the place."""

import re
from pathlib import Path
from typing import Any

import pyjson5
from pydantic_core import SchemaValidator, ValidationError

from delegate import limits
from delegate.errors import InputError
from delegate.files import read_text
from delegate.sources.case_format import KEYS, SuiteEntry
from delegate.sources.case_schema import CASE_FILE

_VALIDATOR = SchemaValidator(CASE_FILE)
_PLAIN_WORDS = {
    "missing": "is missing",
    "unexpected_keyword_argument": "is an unknown key",
    "dataclass_type": "should be an object",
}


def read_entries(path: Path) -> list[SuiteEntry]:
    text = read_text(path)
    try:
        document = pyjson5.decode(text, maxdepth=limits.NESTING)
    except pyjson5.Json5DecoderException as error:
        raise InputError(f"{path}: {_syntax_problem(text, error)}") from None
    try:
        entries: list[SuiteEntry] = _VALIDATOR.validate_python(_with_our_keys(document, path))
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        if not first["loc"]:
            raise InputError(f"{path}: not a case file: it should be a list of suites") from None
        place = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in first["loc"])
        cause = _PLAIN_WORDS.get(first["type"]) or first["msg"].removeprefix("Input ")
        raise InputError(f"{path}: {place} {cause}") from None
    return entries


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


def _with_our_keys(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_with_our_keys(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    spelled = {}
    for key, item in value.items():
        ours = KEYS.get(key.lower(), key)
        if ours in spelled:
            raise InputError(f"{path}: the key {ours!r} is given twice, in different spellings")
        if not key.startswith(("$", "_")):  # JSON's usual stand-ins for comments.
            spelled[ours] = item if ours in ("data", "second") else _with_our_keys(item, path)
    return spelled
