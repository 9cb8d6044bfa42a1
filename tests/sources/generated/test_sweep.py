import hashlib
import itertools
from dataclasses import replace

import pytest

from delegate import InputError
from delegate.operators import registry
from delegate.operators.shared.axes import Axis
from delegate.sources.generated import sweep
from tests.support import FIRST_FOUR

FOUR = sweep.operators_named([FIRST_FOUR])


def first(operators, count, seed=0):
    return list(itertools.islice(sweep.jobs(operators, seed), count))


def data(job):
    return b"".join(tensor.data.tobytes() for tensor in job.recipe().inputs)


def test_the_first_four_have_distinct_cases():
    ids = [job.id for job in sweep.jobs(FOUR)]
    assert len(set(ids)) == len(ids) == 25_945


def test_two_hundred_cases_touch_every_value_of_every_axis():
    touched = {
        (job.operator, *pair)
        for job in first(FOUR, 200)
        for pair in (registry()[job.operator].base | dict(job.axis_values)).items()
    }
    assert touched == {
        (entry.name, axis.name, value)
        for entry in FOUR
        for axis in entry.axes
        for value in axis.values
    }


@pytest.mark.parametrize("operator", ["ADD", "SUB"])
def test_the_reported_shapes_come_in_both_orders(operator):
    jobs = (job for job in first([registry()[operator]], 2000) if "+" in job.id)
    shapes = {tuple(tensor.data.shape for tensor in job.recipe().inputs) for job in jobs}
    for pair in (
        ((20, 128, 128), (1, 1, 128, 128)),
        ((1, 10, 1), (1, 10, 3)),
        ((1, 10, 1), (3,)),
        ((2, 2, 1), (1, 2, 2, 1)),
    ):
        assert {pair, pair[::-1]} <= shapes


def test_every_way_to_broadcast_three_dimensions_is_there():
    jobs = first([registry()["ADD"]], 2000)
    plain = (job for job in jobs if set(dict(job.axis_values)) <= {"broadcast", "order"})
    shapes = {tuple(tensor.data.shape for tensor in job.recipe().inputs) for job in plain}
    for choice in itertools.product(*([(n, n), (1, n), (n, 1)] for n in (2, 3, 5))):
        assert tuple(zip(*choice, strict=True)) in shapes


def test_a_new_axis_renames_and_drops_nothing():
    tile = registry()["TILE"]
    wider = replace(tile, axes=[Axis("colour", ("red", "blue")), *tile.axes])
    assert {job.id for job in sweep.jobs([tile])} < {job.id for job in sweep.jobs([wider])}


def test_an_id_alone_gives_the_case_again():
    for job in first(FOUR, 300, seed=7)[::7]:
        again = sweep.job_for(job.id.upper())
        assert (again.id, data(again)) == (job.id, data(job))


def test_the_seed_changes_the_data():
    assert len({data(first(FOUR, 1, seed)[0]) for seed in range(3)}) == 3


def test_ids_and_data_are_those_that_users_baselines_were_made_with():
    digest = hashlib.sha256()
    for case_id in (
        "sweep/ADD",
        "sweep/ADD/broadcast=nba/quantisation=distinct/type=qint8",
        "sweep/SUB/rank=5/type=int64/values=large",
        "sweep/TILE/multiples=outer/type=float16/values=special",
        "sweep/GATHER_ND/depth=2/lookups=17/seed=3",
    ):
        digest.update(str(sweep.job_for(case_id).recipe()).encode() + data(sweep.job_for(case_id)))
    assert digest.hexdigest()[:16] == "fd31e6541c27ac5b"


@pytest.mark.parametrize(
    ("case_id", "message"),
    [
        ("requested/add", "no id of the sweep"),
        ("sweep", "unknown operator"),
        ("sweep/NOPE", "unknown operator 'NOPE'"),
        ("sweep/ADD/rank=9", "has no 'rank=9'"),
        ("sweep/ADD/order=ba", "make no case together"),
    ],
)
def test_a_bad_id_is_explained(case_id, message):
    with pytest.raises(InputError, match=message):
        sweep.job_for(case_id)


@pytest.mark.parametrize(
    ("fault", "operator", "on_litert", "on_tflite_runtime"),
    [
        ("swap_operands", "SUB", 192, 191),
        ("drop_zero_point", "ADD", 7, 7),
        ("drop_zero_point", "SUB", 12, 12),
        ("wrong_tail", "ADD", 150, 136),
        ("wrong_tail", "SUB", 150, 150),
        ("wrong_tail", "TILE", 122, 110),
        ("wrong_tail", "GATHER_ND", 79, 77),
        ("stale_second_invoke", "ADD", 30, 29),
        ("stale_second_invoke", "SUB", 30, 30),
        ("stale_second_invoke", "TILE", 27, 25),
        ("stale_second_invoke", "GATHER_ND", 27, 26),
    ],
)
def test_the_first_two_hundred_cases_catch_a_planted_fault(
    cli, faulty, fault, operator, on_litert, on_tflite_runtime
):
    run = cli("sweep", "--operator", operator, "--cases", 200, *faulty(fault), report=True)
    is_litert = run.report["environment"]["runtime"] == "litert"
    assert run.status == 1
    assert run.verdicts()["wrong"] == (on_litert if is_litert else on_tflite_runtime)


def test_results_do_not_depend_on_the_number_of_workers(cli):
    arguments = ["sweep", "--operator", FIRST_FOUR, "--cases", 1500, "--backend", "XNNPACK"]
    one, three = (cli(*arguments, "-j", workers, report=True).results for workers in (1, 3))
    assert [(r["id"], r["verdict"]) for r in one] == [(r["id"], r["verdict"]) for r in three]
    assert len(one) == 1500


def test_every_operator_has_its_turn_before_any_has_a_second():
    assert [job.operator for job in first(registry().values(), len(registry()))] == list(registry())


def test_quick_runs_the_cases_that_touch_every_value_once(cli):
    names = "ADD,TILE"
    run = cli("sweep", "--quick", "--operator", names, "--backend", "builtin", report=True)
    entries = sweep.operators_named([names])
    touched = {(r["operator"], part) for r in run.results for part in r["id"].split("/")[2:]}
    assert touched == {
        (entry.name, f"{axis.name}={value}")
        for entry in entries
        for axis in entry.axes
        for value in axis.values[1:]
    }
    assert len(run.results) == len(touched) + len(entries)  # Each base case too.
