"""A reproducer's ISSUE.md: a bug report that is ready to paste."""

import os
import re
from collections.abc import Iterator

from delegate import shell
from delegate.backends.environment import Environment
from delegate.backends.spec import BackendSpec
from delegate.check.test import Test
from delegate.graph.graph import ranges
from delegate.reports.text import without_controls
from delegate.results.result import Difference, Result, Verdict

_UNKNOWN = "unknown"
_WHAT_HAPPENS = {
    Verdict.WRONG: "gives a wrong answer",
    Verdict.ERROR: "is accepted, and then raises",
    Verdict.CRASH: "crashes",
    Verdict.TIMEOUT: "hangs",
    Verdict.FLAKY: "fails in some runs",
}
_MOST_OPERATORS_NAMED = 4
_VALUES_SHOWN = 8
_LOG_LINES = 40


def place(test: Test) -> str:
    """Where in a user's model its nodes were."""
    numbers = (node.number for node in test.graph.nodes)
    return ranges(numbers, test.graph.number) if test.private else ""


def render(
    test: Test,
    result: Result,
    backend: BackendSpec,
    facts: Environment,
    *,
    no_control: str,
    real_data: bool,
) -> str:
    """Only our own words and TFLite's operator names stand outside code, where Markdown acts."""
    operators = [node.operator for node in test.graph.nodes]
    is_long = len(operators) > _MOST_OPERATORS_NAMED
    subject = f"A graph of {len(operators)} nodes" if is_long else " then ".join(operators)
    paragraphs = [
        f"# {subject} {_WHAT_HAPPENS.get(result.verdict, 'fails')} on {backend.name}",
        _block("\n".join(filter(None, [place(test), *_nodes(test)]))),
        result.known and f"It matches a known fault: {_code(result.known)}",
        "## Expected",
        _expected(test, no_control),
        "## Actual",
        _block(result.detail.replace("; ", "\n")),
        *(_values(result.difference) if result.difference and result.difference.actual else ()),
        *(["The end of the log:", _block(_tail(result.log))] if result.log.strip() else ()),
        "## To reproduce",
        *_steps(test, result, backend, real_data),
        "## Environment",
        "\n".join(f"- {name}: {value}" for name, value in _environment(backend, facts)),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _nodes(test: Test) -> list[str]:
    graph = test.graph
    if test.cases:
        return str(test.cases).split("; ")
    return [str(test.case)] if test.case else list(map(graph.describe, graph.nodes))


def _expected(test: Test, no_control: str) -> str:
    answer = "The model runs and gives the values in `expected_N.npy`"
    if (invokes := len(test.expected or ())) > 1:
        answer += f", and those of the later invokes ({invokes} in all, on one interpreter)"
    if no_control:
        return f"{answer}. There is no control run: {no_control}."
    return f"{answer}. Plain TFLite, with no delegate, does."


def _values(difference: Difference) -> list[str]:
    first = difference.window_differs.index(True)
    rows = zip(difference.window_expected, difference.window_actual, strict=True)
    shown = [("expected", "actual"), *list(rows)[first : first + _VALUES_SHOWN]]
    width = max(len(expected) for expected, _ in shown)
    return [
        f"Output {difference.output}, from the first wrong element on:",
        _block("\n".join(f"{expected:{width}}  {actual}" for expected, actual in shown)),
    ]


def _steps(test: Test, result: Result, backend: BackendSpec, real_data: bool) -> Iterator[str]:
    library = [f"/path/to/{os.path.basename(backend.library)}"] if backend.library else []
    yield "In the attached folder, with NumPy and a TFLite runtime installed:"
    yield _block(shell.command(["python", "reproduce.py", *library]))
    if test.private:  # Its command would name the user's files.
        data = "the real ones" if real_data else "random"
        yield f"`model.tflite` was cut from a model. Its weights and inputs are {data}."
    elif result.command:
        yield "This runs the case that it was made from, at its own size:"
        yield _block(result.command)


def _environment(backend: BackendSpec, facts: Environment) -> Iterator[tuple[str, str]]:
    yield "Backend", backend.name + " (TFLite's own kernels)" * backend.is_plain
    if backend.library:
        yield "Delegate", _code(os.path.basename(backend.library))
    if backend.options:
        yield "Options", _code(";".join(f"{k}:{v}" for k, v in backend.options.items()))
    for place, (name, release) in enumerate(backend.libraries(facts).items()):
        file = f" ({_code(facts.armnn)})" if facts.armnn and not place else ""
        yield name, _code(release) + file
    yield "Runtime", _code(f"{facts.runtime} {facts.runtime_version}".strip())
    yield "System", _code(f"{facts.os}, {facts.architecture}")
    yield "CPU", _code(facts.cpu)
    if facts.gpu:
        yield "GPU", _code(facts.gpu)
    emulated = [f"the {part.upper()}, by {_code(how)}" for part, how in facts.emulated.items()]
    yield "Emulated", f"**yes**: {'; '.join(emulated)}" if emulated else "no, as far as is known"
    yield "Python", _code(f"{facts.python}, NumPy {facts.numpy}")
    yield "Found by", _code(facts.tool)


def _tail(log: str) -> str:
    return "\n".join(log.strip().splitlines()[-_LOG_LINES:])


def _fence(text: str, least: int) -> str:
    """Longer than any run of backticks in the text, so that nothing in it can end it."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _block(text: str) -> str:
    fence, lines = _fence(text, 3), without_controls(text, keep="\n\t")
    return f"{fence}text\n{lines}\n{fence}"


def _code(text: str) -> str:
    fence, gap = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{gap}{without_controls(text)}{gap}{fence}" if text else _UNKNOWN
