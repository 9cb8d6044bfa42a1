"""Two rules of the design that no linter knows. `make lint` runs this."""

import ast
import sys

from delegate.backends.table import KINDS
from tests.support import ROOT

_NAMES = {name for kind in KINDS for name in kind.names}
_OF_A_KIND = {"is_armnn", "is_compiler", "takes_library", "KINDS"}


def _makes_a_verdict(node):
    if not isinstance(node, ast.Call):
        return False
    called = ast.unparse(node.func).rpartition(".")[2]
    is_changed = called in ("replace", "_replace", "Result") and any(
        keyword.arg == "verdict" for keyword in node.keywords
    )
    is_given = called == "Result" and "Verdict" in ast.unparse(node)
    return called == "Outcome" or is_changed or is_given


def _knows_a_kind(node):
    if isinstance(node, ast.ImportFrom):
        return "backends.table" in ast.unparse(node).replace(" import ", ".")
    if isinstance(node, ast.Attribute):
        return node.attr in _OF_A_KIND
    return isinstance(node, ast.Compare) and any(
        isinstance(part, ast.Constant) and part.value in _NAMES for part in ast.walk(node)
    )


def broken(text, folder):
    for node in ast.walk(ast.parse(text)):
        if folder != "check" and _makes_a_verdict(node):
            yield f"{node.lineno}: only check/ makes a verdict"
        if folder != "backends" and _knows_a_kind(node):
            yield f"{node.lineno}: only backends/ knows a backend's kind"


if __name__ == "__main__":
    # A reproducer's script stands alone.
    paths = (p.relative_to(ROOT) for p in ROOT.glob("delegate/**/*.py") if "assets" not in p.parts)
    found = [f"{p}:{line}" for p in paths for line in broken((ROOT / p).read_text(), p.parts[1])]
    sys.exit("\n".join(found) or 0)
