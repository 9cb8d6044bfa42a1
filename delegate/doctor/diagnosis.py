"""What `doctor` found, as a block to paste into a bug report and as JSON."""

import dataclasses
import json
import sys
from dataclasses import dataclass, field

from delegate.backends.environment import Environment
from delegate.doctor.check import Check
from delegate.reports.console import Styled, say
from delegate.reports.text import counted

FORMAT = 1
_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}
_STATUS_WIDTH, _NAME_WIDTH = 11, 14
_INDENT = " " * (_STATUS_WIDTH + _NAME_WIDTH)
_FIRST_LINES, _LAST_LINES = 4, 3


@dataclass
class Diagnosis:
    environment: Environment
    c_library: str
    variables: dict[str, str]
    checks: list[Check] = field(default_factory=list)
    exit_status: int = 0

    def find(self, name: str) -> Check | None:
        return next((check for check in self.checks if check.name == name), None)

    def add(self, check: Check, cost: int = 0) -> None:
        """`cost` is the exit status that this check earns if it failed."""
        self.checks.append(check)
        if check.status == "failed":
            self.exit_status = max(self.exit_status, int(cost))


def as_json(diagnosis: Diagnosis) -> str:
    return json.dumps({"format": FORMAT, **dataclasses.asdict(diagnosis)}, indent=2) + "\n"


def show(diagnosis: Diagnosis) -> None:
    facts = diagnosis.environment
    say(Styled(facts.tool, bold=True))
    say(f"system: {facts.os}, {facts.architecture}, {diagnosis.c_library}")
    say(f"CPU: {facts.cpu}")
    say(f"Python: {facts.python}, {sys.executable}")
    for part, description in facts.emulated.items():
        say(Styled(f"emulated {part.upper()}: {description}", "yellow"))
    if facts.options:
        say("delegate options: ", ";".join(f"{k}:{v}" for k, v in facts.options.items()))
    for name, value in diagnosis.variables.items():
        say(f"{name}={value}")
    say()
    for check in diagnosis.checks:
        _show_check(check)
    say()
    problems = sum(check.status in ("failed", "warning") for check in diagnosis.checks)
    working = [
        check.name
        for check in diagnosis.checks
        if check.name in facts.backends and check.status != "failed"
    ]
    say(
        Styled("FAILED: ", "red", True) if diagnosis.exit_status else Styled("OK: ", "green", True),
        f"{counted(problems, 'problem')}; " if problems else "",
        f"working backends: {', '.join(working) or 'none'}",
    )


def _show_check(check: Check) -> None:
    first, *rest = [line for line in check.detail.split("\n") if line.strip()]
    if len(rest) > _FIRST_LINES + _LAST_LINES:
        rest[_FIRST_LINES:-_LAST_LINES] = ["... (--json has all of it)"]
    status = Styled(check.status.ljust(_STATUS_WIDTH), _COLOURS.get(check.status))
    say(status, f"{check.name} ".ljust(_NAME_WIDTH), first)
    for line in rest:
        say(_INDENT, line)
    for line in check.remedy.splitlines():
        say(_INDENT, Styled("remedy: ", bold=True), line)
