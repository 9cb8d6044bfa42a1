"""Telling whether a failure is one of those in known_faults.ini. It never changes a verdict."""

import configparser
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources

from delegate.backends.choice import BackendSpec
from delegate.backends.environment import Environment
from delegate.results.result import FAILURES, Difference, Result


@dataclass(frozen=True)
class KnownFault:
    """known_faults.ini describes each field."""

    title: str
    example: str
    release: str
    backends: str
    verdict: str
    detail: str
    operators: str = ""
    signature: str = ""
    traits: str = ""
    within: str = ""

    def matches(self, result: Result, release: str, nodes: Sequence[str]) -> bool:
        backends = BackendSpec(result.backend).armnn_backends or [result.backend]
        traits = {f"{name}={value}" for name, value in result.traits.items()}
        # That of several nodes does not say which operand is whose.
        signature = "" if result.operators else result.signature
        detail = re.sub(r"^node \d+ is [^:]*: ", "", result.detail)
        return bool(
            (self.verdict, self.release) == (result.verdict, release)
            and set(backends) <= set(self.backends.split())
            and (not self.operators or ">".join(nodes) in self.operators.split())
            and set(self.traits.split()) <= traits
            and re.search(self.detail, detail)
            and re.search(self.signature, signature)
            and (not self.within or _is_within(result.difference, self.within))
        )


@functools.cache
def table() -> list[KnownFault]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string((resources.files(__package__) / "known_faults.ini").read_text("utf-8"))
    return [KnownFault(title, **parser[title]) for title in parser.sections()]


def named(result: Result, facts: Environment, nodes: Sequence[str] = ()) -> Result:
    """With `known` set, if it is. `nodes` are the operators of a piece of a user's model."""
    if result.verdict not in FAILURES:
        return result
    is_armnn = BackendSpec(result.backend).armnn_backends
    release = facts.armnn_release if is_armnn else f"{facts.runtime} {facts.runtime_version}"
    nodes = nodes or result.culprits or result.operators or [result.operator]
    titles = (fault.title for fault in table() if fault.matches(result, release, nodes))
    return replace(result, known=next(titles, ""))


def _is_within(difference: Difference | None, bound: str) -> bool:
    if not difference:
        return False
    most = float(bound.removesuffix("%"))
    window = difference.window_expected, difference.window_actual, difference.window_differs
    pairs = [(float(a), float(b)) for a, b, differs in zip(*window, strict=True) if differs]
    return all(abs(a - b) <= most * (abs(a) / 100 if "%" in bound else 1) for a, b in pairs)
