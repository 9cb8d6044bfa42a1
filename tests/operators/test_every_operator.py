"""What must hold for each entry of `operators/`, on the share of the sweep that covers its axes."""

import itertools
from collections import Counter, defaultdict

import pytest

from delegate.backends import choice as backends
from delegate.engine.run.runner import Runner
from delegate.engine.run.start import fork_server
from delegate.operators import registry
from delegate.sources.generated import sweep
from tests import tflite_faults

each_operator = pytest.mark.parametrize("name", registry())


def covering_results(choice, keep=lambda job: True):
    jobs = filter(keep, sweep.quick_jobs(list(registry().values())))
    by_operator = defaultdict(list)
    with Runner(fork_server(None, sweep.__name__), choice, workers=1, timeout=10) as runner:
        [backend] = choice.backends
        runner.load([backend.name])
        for result in runner.results(backend.name, jobs):
            by_operator[result.operator].append(result)
    return runner.environment.runtime, by_operator


@pytest.fixture(scope="module")
def on_builtin():
    return covering_results(backends.choose(["builtin"], None, {}))


@pytest.fixture(scope="module")
def with_planted_fault(faulty_library):
    choice = backends.choose(["external"], str(faulty_library), {"fault": "wrong_value"})
    return covering_results(choice, lambda job: set(dict(job.axis_values)) <= {"type"})[1]


@each_operator
def test_tflites_own_kernels_raise_no_false_alarm(on_builtin, name):
    runtime, results = on_builtin
    for result in results[name]:
        if result.verdict == "unsupported":
            assert result.detail.startswith("TFLite itself"), result
        elif result.verdict != "pass":
            assert tflite_faults.is_listed(runtime, result.id, result.verdict), result
    assert Counter(result.verdict for result in results[name])["pass"] > len(results[name]) / 2


def test_no_case_slips_from_pass_to_unsupported(on_builtin):
    runtime, results = on_builtin
    verdicts = Counter(result.verdict for own in results.values() for result in own)
    assert verdicts["unsupported"] == {"litert": 4, "tensorflow": 5}.get(runtime, 110)


@each_operator
def test_a_planted_fault_is_caught_in_every_type(with_planted_fault, name):
    verdicts = {result.verdict for result in with_planted_fault[name]}
    assert "wrong" in verdicts
    assert "pass" not in verdicts


@each_operator
def test_every_value_of_every_axis_makes_a_case(name):
    entry = registry()[name]
    touched = {pair for departures in sweep.Space(entry).cover for pair in departures}
    assert touched == {(axis.name, value) for axis in entry.axes for value in axis.values[1:]}
    assert not set("".join(map(str, itertools.chain(*touched)))) & set("/, *?=#")
