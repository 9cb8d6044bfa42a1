"""Changes each condition and verdict of the deciding code in turn, and lists what no test notices.

python -m tests.mutation [MODULE...]
"""

import ast
import importlib.abc
import importlib.util
import os
import signal
import sys
from pathlib import Path

import numpy as np  # noqa: F401  Loaded once, before the forks.
import pytest

MODULES = [
    "results.status",
    *(
        f"check.{name}"
        for name in ["verdict", "compare", "tolerance", "coarse_tolerance", "extremes"]
    ),
    *(f"check.{name}" for name in ["defined", "partitions", "unsupported_reasons", "variation"]),
    *(f"check.decide.{name}" for name in ["test", "graph", "several_nodes", "compiled"]),
    *(f"check.decide.{name}" for name in ["placement", "scenarios", "settle"]),
]
TESTS = [
    "test_decide.py",
    "test_corners.py",
    "test_verdict.py",
    "test_status.py",
    "test_tolerance.py",
    "test_compare.py",
]
_OPPOSITES = [(ast.And, ast.Or), (ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn)]
_OPPOSITES += [(ast.Lt, ast.GtE), (ast.Gt, ast.LtE)]
_OTHER = dict(_OPPOSITES) | {b: a for a, b in _OPPOSITES}


def changes(node):
    """Each is a field of the node, and another value for it."""
    if isinstance(node, ast.If | ast.IfExp):
        yield from (("test", ast.Constant(value)) for value in (True, False))
    elif isinstance(node, ast.BoolOp):
        yield "op", _OTHER[type(node.op)]()
    elif isinstance(node, ast.Compare) and type(node.ops[0]) in _OTHER:
        yield "ops", [_OTHER[type(node.ops[0])](), *node.ops[1:]]
    elif isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("Verdict", "ExitCode"):
        good = "PASS" if node.value.id == "Verdict" else "OK"
        yield "attr", good if node.attr != good else "WRONG" if good == "PASS" else "FAILED"


class Changed(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, name, tree):
        self._name, self._code = name, compile(ast.fix_missing_locations(tree), name, "exec")

    def find_spec(self, name, *unused):
        return importlib.util.spec_from_loader(name, self) if name == self._name else None

    def exec_module(self, module):
        exec(self._code, vars(module))


def passes(name, tree):
    if not (child := os.fork()):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(1, 2)
        signal.alarm(30)
        sys.meta_path.insert(0, Changed(name, tree))
        files = [f"tests/check/{each}" for each in TESTS]
        os._exit(pytest.main(["-xq", "--noconftest", "--assert=plain", "--tb=no", *files]))
    return not os.waitpid(child, 0)[1]


if __name__ == "__main__":
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"], count = "1", 0
    for name in (f"delegate.{each}" for each in sys.argv[1:] or MODULES):
        tree = ast.parse(Path(f"{name.replace('.', '/')}.py").read_text())
        assert passes(name, tree)
        for node in list(ast.walk(tree)):
            for field, value in list(changes(node)):
                shown = node.test if field == "test" else node
                old, before, count = getattr(node, field), ast.unparse(shown), count + 1
                setattr(node, field, value)
                if passes(name, tree):
                    after = ast.unparse(value if field == "test" else node)
                    print(f"{name}:{node.lineno}: {before[:90]} -> {after[:90]}", flush=True)
                setattr(node, field, old)
    print(f"{count} changes were tried")
