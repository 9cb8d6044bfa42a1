"""JUnit XML, within what both Jenkins's schema and GitLab's parser take."""

import html
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO

from delegate.reports.text import without_controls
from delegate.results import status
from delegate.results.record import Record
from delegate.results.result import FAILURES, Result, Verdict

_ERRORS = (Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT)
_TOOL = "delegate-check"


def write(records: Sequence[Record], file: IO[str]) -> None:
    file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="{_TOOL}">\n')
    for record in records:
        # A CI server follows a test by its names, and a runner's host name changes with each job.
        prefix = f"{record.environment.board}." if len(records) > 1 else ""
        file.writelines(_suite(record, prefix))
    file.write("</testsuites>\n")


def _suite(record: Record, prefix: str) -> Iterator[str]:
    problems = status.problems(record) + [status.INTERRUPTED] * record.environment.interrupted
    outcomes = Counter(_outcome(record, result) for result in record)
    heading = _attributes(
        name=prefix + _TOOL,
        tests=outcomes.total() + bool(problems),
        failures=outcomes["failure"],
        errors=outcomes["error"] + bool(problems),
        skipped=outcomes["skipped"],
        hostname=record.environment.board,
    )
    yield f"<testsuite {heading}>\n<properties>\n"
    for name, value in _properties(record):
        yield f"<property {_attributes(name=name, value=value)}/>\n"
    yield "</properties>\n"
    for result in record:
        yield _case(record, result, prefix)
    if problems:
        names = _attributes(classname=prefix + _TOOL, name="the run as a whole")
        error = _element("error", "run", "; ".join(problems), problems)
        yield f"<testcase {names}>{error}</testcase>\n"
    yield "</testsuite>\n"


def _properties(record: Record) -> Iterator[tuple[str, object]]:
    for name, value in vars(record.environment).items():
        if name == "models":
            continue
        if isinstance(value, dict):
            yield from ((f"{name}.{key}", item) for key, item in value.items())
        elif value:
            yield name, "; ".join(value) if isinstance(value, list) else value


def _outcome(record: Record, result: Result) -> str:
    """The element inside the test case. Only a pass has none."""
    if record.fails(result):
        return "error" if result.verdict in _ERRORS else "failure"
    return "" if result.verdict is Verdict.PASS else "skipped"


def _case(record: Record, result: Result, prefix: str) -> str:
    # Names repeat in real case files, and GitLab drops all but the first test of a name.
    names = _attributes(
        classname=f"{prefix}{result.backend}.{result.operator}",
        name=result.id if result.name == result.id else f"{result.name} [{result.id}]",
    )
    if not (outcome := _outcome(record, result)):
        return f"<testcase {names}/>\n"
    remark = status.remark(record, result)
    verdict = f"{result.verdict} ({remark})" if remark else str(result.verdict)
    message = ": ".join(filter(None, [verdict, result.detail]))
    # GitLab shows an element's text and not its message.
    lines = [message]
    if outcome != "skipped" or result.verdict in FAILURES:
        lines += _evidence(result)
    return f"<testcase {names}>{_element(outcome, result.verdict, message, lines)}</testcase>\n"


def _evidence(result: Result) -> Iterator[str]:
    if result.signature:
        yield result.signature
    if result.lowerings:
        yield f"lowered: {'; '.join(result.lowerings)}"
    if result.command:
        yield f"$ {result.command}"
    yield from result.log.splitlines()


def _element(tag: str, kind: str, message: str, lines: Sequence[str]) -> str:
    text = "\n".join(map(_escape, lines))
    return f"<{tag} {_attributes(type=kind, message=message)}>{text}</{tag}>"


def _attributes(**values: object) -> str:
    return " ".join([f'{name}="{_escape(str(value))}"' for name, value in values.items()])


def _escape(text: str) -> str:
    return html.escape(without_controls(text))
