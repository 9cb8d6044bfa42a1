"""Faults that show only over an application's life, on this machine and through a board's agent."""

import json

import numpy as np
import pytest

from tests.sources.model.nets import Net, reproduce


def two_gains(path):
    net = Net()
    x = net.input([1, 8])
    return net.save(path, [net.binary("MUL", x, net.weights(1, 8)) for _ in range(2)])


def any_length(path):
    """Its tests need LiteRT: behind XNNPACK 2.14, a resize makes every partition anew."""
    net, form = Net(), {"shape_signature": (1, -1, 8)}
    x = net.node("TANH", [net.input([1, 1, 8], **form)], like=form)
    net.node("MUL", [x, net.inputs[0]], table="MulOptions", like=form)
    return net.save(path)


@pytest.fixture(params=["here", pytest.param("board", marks=pytest.mark.board)])
def life(request, cli, life_library, tmp_path):
    """Runs a command on the delegate with this fault."""
    board = request.param == "board" and request.getfixturevalue("new_board")()
    library = board.install(life_library) if board else life_library
    two_gains(tmp_path / "m.tflite")
    any_length(tmp_path / "any.tflite")

    def run(fault, *arguments, cache=False):
        options = f"fault:{fault}" + f";cache_file:{tmp_path}/mine.cache" * cache
        flags = ["--backend", "external", "--delegate", library, "--delegate-options", options]
        flags += ["--board", board.url] if board else []
        return cli(*arguments, *flags, report=True, env=board.env if board else None)

    return run


def failing(run):
    found = {r["id"]: r for r in run.with_scenarios if r["backend"] == "external"}
    return {id: r for id, r in found.items() if r["verdict"] not in ("pass", "fallback", "skipped")}


def reasons(result):
    return [note["reason"] for note in result["notes"]]


FAULTS = [
    ("cache", "m", "cached", "when_cached"),
    ("last_model", "m", "interleaved", "when_interleaved"),
    ("first_size", "any", "resized", "when_resized"),
    ("one_share", "m", "threads=2", "on_threads"),
]


@pytest.mark.litert
@pytest.mark.parametrize(("fault", "model", "scenario", "reason"), FAULTS)
def test_each_fault_fails_its_own_result_and_has_a_reproducer(
    life, tmp_path, fault, model, scenario, reason
):
    (tmp_path / "mine.cache").write_text("mine")
    run = life(fault, "model", f"{model}.tflite", "--save-failures", "out", cache=fault == "cache")
    [(id, result)] = failing(run).items()
    assert (run.status, id, result["verdict"]) == (1, f"{model}/whole/{scenario}", "wrong")
    assert reason in reasons(result)
    assert "the application" in run.out
    assert (tmp_path / "mine.cache").read_text() == "mine"
    alone = life(fault, "model", f"{model}.tflite", "--id", id, cache=fault == "cache")
    assert (alone.status, alone.verdicts()) == (1, {"wrong": 1})
    [folder] = (tmp_path / "out").iterdir()
    assert reproduce(folder).stdout.split()[-1] == "WRONG"
    saved = json.loads((folder / "fault.json").read_text())
    (folder / "fault.json").write_text(json.dumps(saved | {"options": {"fault": "none"}}))
    assert reproduce(folder).returncode == 0


@pytest.mark.litert
def test_a_sound_delegate_has_no_news_for_an_older_baseline(life, tmp_path):
    (tmp_path / "known.txt").write_text(
        "any/0.tanh,external,fallback\nany/whole,external,fallback\n"
    )
    run = life("none", "model", "any.tflite", "m.tflite", "--baseline", "known.txt", cache=True)
    assert run.status == 0
    scenarios = {r.get("scenario") for r in run.with_scenarios}
    assert scenarios == {None, "cached", "interleaved", "resized", "threads=2"}
    assert not (tmp_path / "mine.cache").exists()
    assert life("first_size", "model", "any.tflite", "--baseline", "known.txt").status == 1


def test_two_of_the_given_models_are_loaded_together(life):
    found = failing(life("last_model", "model", "any.tflite", "m.tflite"))
    assert found["m/whole/interleaved"]["notes"][-1]["facts"] == {"other": "any"}


@pytest.mark.litert
def test_samples_may_differ_in_size(life, tmp_path):
    for length in (3, 9):
        np.save(tmp_path / f"{length}.npy", np.random.default_rng(0).random((1, length, 8), "f4"))
    arguments = ["model", "any.tflite", "--input", "3.npy", "--input", "9.npy"]
    assert life("none", *arguments).status == 0
    assert list(failing(life("first_size", *arguments))) == ["any/whole/resized"]


def test_the_invoke_that_aborts_is_named(life):
    whole = failing(life("second_invoke", "model", "m.tflite"))["m/whole"]
    assert (whole["verdict"], whole["notes"][0]["facts"]["invoke"]) == ("crash", 2)
    assert "SIGABRT at invoke 2" in whole["detail"]


@pytest.mark.parametrize(
    "command",
    [
        ["sweep", "--id", "sweep/MUL"],
        ["model", "m.tflite"],
        ["profile", "m.tflite", "--seconds", 0.1],
    ],
)
def test_each_count_of_threads_has_its_own_verdict(life, command):
    run = life("one_share", *command, "--threads", "1,4")
    [id] = failing(run)
    assert (run.status, id.endswith("/threads=4")) == (1, True)


@pytest.mark.parametrize(
    ("fault", "scenario", "size"),
    [
        ("leak", "repeated", 2048),
        ("leak_load", "reloaded", 100_000),
        ("fills_cache", "", 0),
        ("none", "", 0),
    ],
)
def test_steady_growth_fails_profile(life, fault, scenario, size):
    run = life(fault, "profile", "m.tflite", "--seconds", 0.1)
    found = failing(run)
    assert run.status == bool(size)
    if size:
        facts = found[f"m/whole/{scenario}"]["notes"][0]["facts"]
        assert facts["bytes"] == pytest.approx(size, rel=0.05)
        assert f"grows by {facts['bytes']:,} bytes" in run.out
        assert "Ship on external" not in run.out


def test_profile_gives_the_load_time_with_a_cold_cache_and_a_warm_one(life):
    run = life("none", "profile", "m.tflite", "--seconds", 0.1, cache=True)
    [timing] = (r["timing"] for r in run.results if r["backend"] == "external" and "timing" in r)
    assert timing["cold_load_ms"] >= 30  # The delegate sleeps that long.
    assert timing["warm_load_ms"] > 0
    assert "with a cold cache" in run.out


@pytest.mark.parametrize(("fault", "model"), [each[:2] for each in FAULTS])
@pytest.mark.litert
def test_repair_proves_its_result_against_them(life, fault, model):
    run = life(fault, "repair", f"{model}.tflite", "-o", "out.tflite", cache=fault == "cache")
    assert (run.status, bool(run.report["repair"]["edits"])) == (0, True)
    again = life(fault, "model", "out.tflite", cache=fault == "cache")
    assert set(again.verdicts(operator="whole model")) <= {"pass", "fallback"}
