"""Telling whether a failure is one of those in known_faults.ini. It never changes a verdict."""

import configparser
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from importlib import resources

from delegate.backends.environment import Environment
from delegate.backends.spec import BackendSpec
from delegate.results.reasons import Reason, Symptom
from delegate.results.result import FAILURES, Difference, Result


@dataclass(frozen=True)
class KnownFault:
    """known_faults.ini describes each field."""

    title: str
    release: str
    backends: str
    verdict: str
    example: str = ""
    options: str = ""
    operators: str = ""
    signature: str = ""
    traits: str = ""
    within: str = ""
    symptoms: str = ""
    note: str = ""
    expected: str = ""
    actual: str = ""
    index: str = ""
    ending: str = ""
    message: str = ""

    def matches(
        self, result: Result, backend: str, releases: Sequence[str], nodes: Sequence[str]
    ) -> bool:
        traits = {f"{name}={value}" for name, value in result.traits.items()}
        # That of several nodes does not say which operand is whose.
        signature = "" if result.operators else result.signature
        symptoms = [Symptom[name] for name in self.symptoms.split()]
        said = result.note(Reason.RAISED, Reason.DIED, Reason.DOES_NOT_LOAD)
        return bool(
            self.verdict == result.verdict
            and self.release in releases
            and all(
                any(fnmatchcase(member, own) for own in self.backends.split())
                for member in BackendSpec(backend).members
            )
            and (not self.operators or ">".join(nodes) in self.operators.split())
            and set(self.traits.split()) <= traits
            and (not symptoms or result.symptom in symptoms)
            and (not self.note or result.note(Reason(self.note)))
            and (not self.ending or f"{result.signal}/{result.stage}" in self.ending.split())
            and re.search(self.message, said.facts["message"] if said else "")
            and re.search(self.signature, signature)
            and self._is_its_difference(result.difference)
        )

    def _is_its_difference(self, found: Difference | None) -> bool:
        patterns = self.expected, self.actual, self.index
        if not found:
            return not (any(patterns) or self.within)
        facts = found.expected, found.actual, ",".join(map(str, found.index))
        pairs = zip(patterns, facts, strict=True)
        is_near = not self.within or _is_within(found, self.within)
        return is_near and all(re.fullmatch(pattern or ".*", fact) for pattern, fact in pairs)


@functools.cache
def table() -> list[KnownFault]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string((resources.files(__package__) / "known_faults.ini").read_text("utf-8"))
    return [KnownFault(title, **parser[title]) for title in parser.sections()]


def named(result: Result, facts: Environment, nodes: Sequence[str] = ()) -> Result:
    """With `known` set, if it is. `nodes` are the operators of a piece of a user's model."""
    if result.verdict not in FAILURES or result.known:
        return result
    by_default = result.note(Reason.DEFAULT_DELEGATE)
    backend = by_default.facts["name"] if by_default else result.backend
    releases = BackendSpec(backend).releases(facts)
    nodes = nodes or result.culprits or result.operators or [result.operator]
    options = {f"{name}:{value}" for name, value in facts.options.items()}
    faults = (fault for fault in table() if options.issuperset(fault.options.split()))
    titles = (fault.title for fault in faults if fault.matches(result, backend, releases, nodes))
    return replace(result, known=next(titles, ""))


def _is_within(difference: Difference, bound: str) -> bool:
    if not difference.actual:
        return False
    most = float(bound.removesuffix("%"))
    window = difference.window_expected, difference.window_actual, difference.window_differs
    pairs = [(float(a), float(b)) for a, b, differs in zip(*window, strict=True) if differs]
    return all(abs(a - b) <= most * (abs(a) / 100 if "%" in bound else 1) for a, b in pairs)
