"""What makes workers cheap changes no verdict."""

import itertools
from dataclasses import replace

import pytest

from delegate.engine.job import refusal
from delegate.engine.runner import Runner
from delegate.runtime import backends
from delegate.sources import sweep
from delegate.workers.nursery import Nursery

JOBS = list(itertools.islice(sweep.jobs(sweep.operators_named(["NEG"])), 150))


@pytest.fixture
def results(faulty_library):
    def run(backend, jobs, timeout=60, **options):
        choice = backends.choose([backend], str(faulty_library), options)
        with Runner(Nursery(None, [sweep.__name__]), choice, workers=1, timeout=timeout) as runner:
            runner.load([backend])
            return list(runner.results(backend, jobs))

    return run


@pytest.mark.parametrize(
    ("backend", "options", "is_shared"),
    [("CpuRef", {}, True), ("CpuRef", {"thread": "1"}, False), ("GpuAcc", {}, False)],
)
def test_workers_share_a_loaded_delegate_only_where_a_fork_is_safe(
    results, tmp_path, backend, options, is_shared
):
    loads = tmp_path / "loads"
    found = results(backend, JOBS[:1] * 5, fault="crash_invoke", loads=str(loads), **options)
    assert [result.verdict for result in found] == ["crash"] * 5
    # Each case ran twice. To share it takes the probe, one worker to vouch, and the template.
    assert len(loads.read_text()) == (3 if is_shared else 10)


def test_a_worker_that_shares_the_delegate_is_still_fresh(results):
    found = results("CpuRef", JOBS[:1] * 8, fault="wrong_after_first")
    assert [result.verdict for result in found] == ["pass"] + ["flaky"] * 7


def test_each_death_is_pinned_on_its_case_though_suspects_run_apart(results):
    size = JOBS[0].recipe().outputs[0].data.size
    sound = results("CpuRef", JOBS)
    runnable = [job for job, r in zip(JOBS, sound, strict=True) if r.verdict == "pass"]
    deadly = [job.recipe().outputs[0].data.size == size for job in runnable]
    assert 5 < sum(deadly) < len(deadly) - 5
    found = results("CpuRef", runnable, fault="crash_invoke", elements=str(size))
    assert [result.id for result in found] == [job.id for job in runnable]
    assert [result.verdict for result in found] == ["crash" if dies else "pass" for dies in deadly]


def test_results_keep_their_order_though_operators_are_grouped(results):
    jobs = list(itertools.islice(sweep.jobs(sweep.operators_named(["NEG,ABS,ADD"])), 60))
    assert [result.id for result in results("CpuRef", jobs)] == [job.id for job in jobs]


@pytest.mark.parametrize("fault", ["crash_prepare", "crash_invoke", "raise_invoke", "wrong_value"])
def test_a_copy_of_a_worker_gives_the_result_that_a_new_worker_gives(results, fault):
    in_copies = results("CpuRef", JOBS[:12], fault=fault)
    assert sum(result.verdict.fails() for result in in_copies) > 6
    in_new_workers = results("CpuRef", JOBS[:12], fault=fault, thread="1")
    for one, other in zip(in_copies, in_new_workers, strict=True):
        assert one == replace(other, command=one.command)


def test_a_generated_case_that_cannot_be_made_costs_only_itself(results):
    jobs = [replace(JOBS[0], recipe=refusal("no such case")), JOBS[0]]
    refused, neighbour = results("external", jobs)
    assert (refused.verdict, refused.detail) == ("unsupported", "no such case")
    assert neighbour.verdict == "pass"


def test_lanes_share_the_count_of_failures_that_were_confirmed_alone(faulty_library, tmp_path):
    loads = tmp_path / "loads"
    options = {"fault": "wrong_value", "loads": str(loads)}
    choice = backends.choose(["external"], str(faulty_library), options)
    started = []
    with Runner(Nursery(None, [sweep.__name__]), choice, workers=2, timeout=60) as runner:
        runner.load(["external"])
        for _ in range(2):
            lane = runner.lane("external")
            assert {result.verdict for result in lane.judge(JOBS[:1] * 5)} == {"wrong"}
            lane.close()
            started.append(len(loads.read_text()) - sum(started))
    # Each lane has a first and a second worker. Only the first lane runs three cases alone.
    assert started == [5, 2]
