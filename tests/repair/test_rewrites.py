"""Every edit gives the original's bits on the reference kernels."""

import contextlib
import functools
import random

import pytest

from delegate.backends import choice as backends
from delegate.backends.execution import Execution
from delegate.backends.request import Load
from delegate.check.verdict import first_mismatch
from delegate.engine.evidence.requests import request_for
from delegate.engine.run.runner import Runner
from delegate.engine.run.start import fork_server
from delegate.errors import Unsupported
from delegate.graph import patching, writer
from delegate.graph.replacement import NotApplicable, Replacement
from delegate.operators import registry
from delegate.repair import edits
from delegate.sources.generated import sweep
from tests.repair import plain

EXAMPLES = 6
# Where rewrites apply, which few random points would reach.
LIKELY = {"rank": (0, 1, 2, 3, 5, 5, 6), "parameters": ("constant",)}


def run_on(kernels, request, bench):
    return getattr(bench, kernels).run(request)


@pytest.fixture(scope="module")
def on_reference_kernels():
    """In a worker, since some of TFLite's kernels abort."""
    choice = backends.choose(["builtin"], None, {})
    with Runner(fork_server(None), choice, workers=1, timeout=60) as runner:
        builtin = runner.on("builtin")

        def run(request):
            # In tflite-runtime, the list of reference kernels lacks CEIL and ELU.
            for kernels in ("reference", "plain"):
                done = builtin.perform(functools.partial(run_on, kernels, request))
                if isinstance(done, Execution) and done.failed_at is None:
                    return done.outputs
            return []

        yield run


def random_tests(entry, seed):
    chance, space = random.Random(f"{entry.name} {seed}"), sweep.Space(entry)
    for number in range(3000):
        point = {
            axis.name: chance.choice(
                [v for v in LIKELY.get(axis.name, axis.values) if v in axis.values] or axis.values
            )
            for axis in entry.axes
            if axis.name in ("rank", "type") or chance.random() < 0.5
        }
        departures = tuple(sorted((k, v) for k, v in point.items() if v != space.base[k]))
        if space.admits(departures):
            with contextlib.suppress(Unsupported):
                job = space.job(departures, number)
                yield job.id, job.test()


def check(entry, name, edit_of, run, folder):
    source, target, checked = folder / "source.tflite", folder / "target.tflite", 0
    for case, test in random_tests(entry, name):
        graph = test.graph
        try:
            changes = {(0, edit.node.number): edit for edit in edit_of(graph)}
        except NotApplicable:
            continue
        request = request_for(graph)._replace(answered_early=True)
        if not (expected := run(request)) or first_mismatch(graph, test.expected, expected):
            continue  # TFLite lacks this form, or has a fault of its own.
        source.write_bytes(writer.write(graph))
        patching.patch(source, target, changes)
        actual = run(request._replace(steps=[Load(target.read_bytes()), *request.steps[1:]]))
        assert list(map(plain.bits, actual)) == list(map(plain.bits, expected)), case
        if (checked := checked + 1) == EXAMPLES:
            return
    pytest.fail(f"it applied to only {checked} cases")


@pytest.mark.parametrize(
    ("entry", "rewrite"),
    [
        pytest.param(entry, rewrite, id=f"{entry.name}: {rewrite.name}")
        for entry in registry().values()
        for rewrite in entry.rewrites
    ],
)
def test_a_rewrite_is_exact(entry, rewrite, on_reference_kernels, tmp_path):
    def edit_of(graph):
        rewrite.apply(edit := Replacement(graph, graph.nodes[-1]))
        return [edit]

    check(entry, rewrite.name, edit_of, on_reference_kernels, tmp_path)


@pytest.mark.parametrize("operator", ["ADD", "GATHER_ND", "SPLIT", "CONCATENATION", "SUM"])
@pytest.mark.parametrize("name", ["a barrier before", "a barrier after", "pinned"])
def test_barriers_and_pins_are_exact(operator, name, on_reference_kernels, tmp_path):
    def edit_of(graph):
        for candidate in edits.candidates(graph, graph.nodes[-1:]):
            if name in candidate.name:
                return candidate.make()
        raise NotApplicable

    check(registry()[operator], name, edit_of, on_reference_kernels, tmp_path)
