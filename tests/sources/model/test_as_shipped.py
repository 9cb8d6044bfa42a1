"""A model is "OK" only if what its user ships was checked."""

import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from PIL import Image

import delegate
from delegate.graph import metadata
from delegate.sources.model.feeding import Feeding
from delegate.sources.model.model_inputs import fed
from tests.repair import plain
from tests.sources.model.nets import (
    CODES,
    SAMPLES,
    Net,
    loop,
    reproduce,
    scales,
    signatures,
    task_metadata,
    with_metadata,
)

PAIR = {"operator": CODES["NEG"], "after": CODES["TANH"]}


def pair(net, x):
    """Two nodes that the faulty delegate can be told to get wrong only together."""
    return net.node("NEG", [net.node("TANH", [x])])


def whole(run, backend=None):
    return next(
        r for r in run.results if r["id"].endswith("/whole") and backend in (None, r["backend"])
    )


def reasons(result):
    return [note["reason"] for note in result.get("notes", ())]


@pytest.mark.litert
@pytest.mark.parametrize(
    "name",
    [
        *("beside_random", "before_custom", "damped_loop", "branch", "unknown_call"),
        *("all_nan", "all_zero", "any_size"),
    ],
)
def test_the_real_fault_of_xnnpack_is_found_wherever_it_hides(cli, shared, tmp_path, name):
    model = shared / f"inputs/{name}.tflite"
    run = cli("model", model, "--backend", "XNNPACK", report=True)
    assert (run.status, whole(run)["verdict"]) == (1, "wrong")
    assert "TRANSPOSE feeds both operands" in run.report["findings"][0]["shrunk"]["known"]
    assert delegate.check_model(model, backends="XNNPACK")[-1].verdict == "wrong"
    assert "Ship on XNNPACK" not in cli("profile", model, "--seconds", 0.05).out
    assert (
        "No edit was needed"
        not in cli("repair", model, "-o", "out.tflite", "--backend", "XNNPACK").out
    )


@pytest.mark.litert
@pytest.mark.parametrize("name", ["detector", "int2_weights", "decoder", "picture", "exported"])
def test_a_right_model_is_no_false_alarm(cli, shared, name):
    model = shared / f"inputs/{name}.tflite"
    assert cli("model", model, "--backend", "builtin,XNNPACK").status == 0
    assert cli("model", model, "--backend", "XNNPACK", "--id", "*/whole").status == 0


def test_a_whole_that_was_not_judged_fails_unless_a_baseline_lists_it(cli, faulty, tmp_path):
    net = Net()
    net.node("CUSTOM", [pair(net, net.input([4]))], custom_name=b"mine")
    arguments = ["model", net.save(tmp_path / "m.tflite")]
    run = cli(*arguments, *faulty(), "--write-baseline", "known.txt", report=True)
    assert (run.status, whole(run)["verdict"]) == (1, "unsupported")
    assert "rest_is_right" in reasons(whole(run))
    assert cli(*arguments, *faulty(), "--baseline", "known.txt").status == 0
    assert whole(cli(*arguments, *faulty("wrong_value", **PAIR), report=True))["verdict"] == "wrong"
    flags = ["--delegate-models=m.tflite", "--delegate-backend=builtin"]
    session = subprocess.run(
        [sys.executable, "-m", "pytest", *flags], cwd=tmp_path, capture_output=True
    )
    assert (session.returncode, b"1 failed" in session.stdout) == (1, True)


def test_a_body_that_adds_little_of_its_fault_is_judged_by_itself(cli, faulty, tmp_path):
    def damped(net, x):
        return net.binary(
            "ADD", x, net.binary("MUL", pair(net, x), net.constant([1e-7], "float32"))
        )

    run = cli(
        "model", loop(tmp_path / "m.tflite", damped), *faulty("wrong_value", **PAIR), report=True
    )
    assert (whole(run)["verdict"], "in_part" in reasons(whole(run))) == ("wrong", True)


@pytest.mark.parametrize(("offset", "verdict"), [(2, "wrong"), (1e9, "unsupported")])
def test_inputs_are_found_that_make_the_tensors_vary(cli, faulty, tmp_path, offset, verdict):
    net = Net()
    pair(
        net,
        net.node("RELU", [net.binary("SUB", net.input([16]), net.constant([offset], "float32"))]),
    )
    run = cli("model", net.save(tmp_path / "m.tflite"), *faulty("zeros", **PAIR), report=True)
    assert (run.status, whole(run)["verdict"]) == (1, verdict)


def test_one_class_everywhere_from_scores_that_vary_is_fine(cli, tmp_path):
    net = Net()
    scores = net.binary("ADD", net.input([1, 4]), net.constant([0, 1e9, 0, 0], "float32"))
    like, options = {"element": "int32"}, {"output_type": "INT32"}
    best = net.node("ARG_MAX", [scores, net.constant(1)], [1], "ArgMaxOptions", options, like)
    net.node("CAST", [best], like={"element": "float32"})
    assert cli("model", net.save(tmp_path / "m.tflite"), "--backend", "builtin").status == 0


def test_an_open_extent_is_tried_above_one_and_named(cli, faulty, tmp_path):
    net = Net()
    net.node("NEG", [net.input([1, 5], shape_signature=(-1, 5))])
    run = cli("model", net.save(tmp_path / "m.tflite"), *faulty("wrong_tail"), report=True)
    assert run.results[0]["verdict"] == whole(run)["verdict"] == "wrong"
    assert "checked at [1, 5]; [4, 5]" in run.out


def test_seeded_positions_reach_both_ends(cli, faulty, tmp_path, jobs_of):
    net = Net()
    start = net.node(
        "CONCATENATION", [net.input([1], "int32"), net.constant([0])], [2], "ConcatenationOptions"
    )
    net.node("DYNAMIC_UPDATE_SLICE", [net.input([128, 4]), net.input([1, 4]), start])
    graph = jobs_of(model := net.save(tmp_path / "m.tflite"))[-1].test().graph
    assert {0, 127} < {graph.feeds(invoke)[0].item() for invoke in range(graph.invokes)}
    run = cli(
        "model", model, *faulty("low_bits", operator=CODES["DYNAMIC_UPDATE_SLICE"]), report=True
    )
    assert whole(run)["verdict"] == "wrong"


def test_real_inputs_add_to_the_seeded_ones(cli, faulty, tmp_path):
    net = Net()
    net.node("TANH", [net.input([1, 4, 4, 3])])
    for name in ("a", "b"):
        Image.effect_noise((4, 4), 50).save(tmp_path / f"{name}.png")
    arguments = ["model", net.save(tmp_path / "m.tflite"), "--input", "a.png", "--input", "b.png"]
    assert whole(cli(*arguments, *faulty("lose_sign"), report=True))["verdict"] == "wrong"


def test_a_sound_that_starts_with_silence_hides_nothing(cli, faulty, tmp_path):
    net = Net()
    net.node("NEG", [net.input([1, 100])])
    soundfile.write(tmp_path / "a.wav", np.r_[np.zeros(200), np.ones(200) / 2], 16000)
    run = cli(
        "model", net.save(tmp_path / "m.tflite"), "--input", "a.wav", *faulty("zeros"), report=True
    )
    assert whole(run)["verdict"] == "wrong"


def test_the_one_bad_sample_among_many_is_found_at_its_node(cli, faulty, tmp_path):
    net = Net()
    net.node("NEG", [net.node("ABS", [net.input([4])])])
    (tmp_path / "in").mkdir()
    for number in range(30):
        np.save(
            tmp_path / f"in/{number:02}.npy", np.float32([1, 2, 3, 0.005 if number == 17 else 4])
        )
    arguments = ["model", net.save(tmp_path / "m.tflite"), "--input", "in", "--invokes", 1]
    run = cli(*arguments, *faulty("zero_small", operator=CODES["NEG"]), report=True)
    assert (run.results[1]["verdict"], whole(run)["verdict"]) == ("wrong", "wrong")
    assert "the worst of 30 samples is in/17.npy" in whole(run)["detail"]


@pytest.mark.litert
def test_the_default_delegate_behind_the_named_one_is_judged_and_named(
    cli, faulty, shared, tmp_path
):
    arguments = [shared / "inputs/two_delegates.tflite", *faulty(only=CODES["MUL"])]
    run = cli("model", *arguments, "--save-failures", "out", report=True)
    assert (whole(run)["verdict"], whole(run)["notes"][-1]["facts"]) == (
        "wrong",
        {"name": "XNNPACK"},
    )
    assert [(s["delegated"], s["by_default"]) for s in whole(run)["plan"]] == [
        (True, False),
        (False, True),
    ]
    assert [reproduce(folder).returncode for folder in (tmp_path / "out").iterdir()] == [1]
    assert cli("repair", *arguments, "-o", "out.tflite", report=True).report["repair"]["edits"]
    assert cli("model", "out.tflite", *arguments[1:]).status == 0


def test_a_delegate_that_takes_nothing_is_not_ok_on_the_work_of_others(
    cli, faulty_library, keypoints
):
    arguments = ["--delegate", faulty_library, "--delegate-options", "fault:decline"]
    for command in (
        ["model", keypoints],
        ["run", "--id", "armnn/ADD_FP32"],
        ["repair", keypoints, "-o", "o.tflite"],
    ):
        run = cli(*command, *arguments)
        assert (run.status, "passed no case" in run.out) == (1, True)


def test_a_model_that_allows_float16_is_judged_so(cli, faulty, tmp_path):
    net = Net()
    net.node("NEG", [net.node("TANH", [net.input([64])])])
    arguments = [
        "model",
        model := net.save(tmp_path / "m.tflite"),
        *faulty("drift", operator=CODES["TANH"]),
    ]
    assert cli(*arguments).status == 1
    with_metadata(model, "reduced_precision_support", b"fp16accfp16")
    run = cli(*arguments, report=True)
    assert (run.status, whole(run)["relied_on"]) == (0, "--precision float16")
    assert cli(*arguments, "--precision", "float32").status == 1


def test_steps_excuse_no_float_and_every_signature_is_compared(cli, npu, tmp_path):
    def model(name, *gains):
        nets = {key: Net() for key in ("a", "b")}
        for net, gain in zip(nets.values(), gains, strict=True):
            x = net.input([1, 4])
            net.binary("MUL", x, net.constant([gain], "float32")) if gain else net.node(
                "CUSTOM", [x], custom_name=b"npu"
            )
        return signatures(tmp_path / name, **nets)

    arguments = [
        "model",
        model("compiled.tflite", 0, 0),
        "--steps",
        1,
        "--id",
        "*/whole,*/whole/b",
        "--reference",
    ]
    for gains, fault, verdicts in [
        ((2, 2), "none", {"pass": 2}),
        ((2, 2), "triple", {"wrong": 2}),
        ((2, 3), "none", {"pass": 1, "wrong": 1}),
    ]:
        assert (
            cli(*arguments, model("original.tflite", *gains), *npu(fault), report=True).verdicts()
            == verdicts
        )


@pytest.mark.parametrize(("steps", "verdict"), [(1, "wrong"), (3, "pass")])
def test_steps_apply_to_a_compiled_models_quantised_outputs(cli, faulty, tmp_path, steps, verdict):
    def adding(name, amount):
        net = Net()
        net.binary(
            "ADD",
            net.input([64], "int8", scales=scales(1)),
            net.constant([amount], "int8", scales=scales(1)),
        )
        return net.save(tmp_path / name)

    arguments = [
        adding("m.tflite", 4),
        "--reference",
        adding("original.tflite", 1),
        "--steps",
        steps,
    ]
    assert whole(cli("model", *arguments, *faulty(), report=True))["verdict"] == verdict


@pytest.mark.litert
@pytest.mark.parametrize(("name", "shape"), [("any_size", (3, 3, 4)), ("self_product", (4, 4, 6))])
def test_a_repaired_file_resizes_wherever_the_original_does(cli, shared, tmp_path, name, shape):
    model = shared / f"inputs/{name}.tflite"
    sized = ["--shape", "4,4,4"] * (name == "any_size")
    run = cli("repair", model, *sized, "-o", "out.tflite", "--backend", "XNNPACK", report=True)
    assert [edit["kind"] for edit in run.report["repair"]["edits"]] == ["barrier"]
    x = np.random.default_rng(0).random(shape, np.float32)
    wanted, got = (
        plain.resized(model, x, "BUILTIN_REF"),
        plain.resized(tmp_path / "out.tflite", x, "BUILTIN"),
    )
    np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.parametrize("kind", ["weights", "input", "sum with zeros"])
def test_no_report_quotes_weights_or_given_inputs(cli, faulty, tmp_path, kind):
    net, secret = Net(), np.random.default_rng(3).random((4, 8), np.float32)
    if kind == "weights":
        rows = net.node(
            "GATHER",
            [net.constant(secret, "float32"), net.input([4], "int32")],
            [4, 8],
            "GatherOptions",
        )
        net.reshape(rows, [32])
    else:
        np.save(tmp_path / "x.npy", secret)
        x = net.input([4, 8])
        net.reshape(x, [32]) if kind == "input" else net.binary(
            "ADD", x, net.constant([0], "float32")
        )
    arguments = [
        "model",
        net.save(tmp_path / "m.tflite"),
        *["--input", "x.npy"] * (kind != "weights"),
    ]
    run = cli(
        *arguments,
        *faulty("wrong_value"),
        "--html",
        "r.html",
        "--junit",
        "r.xml",
        "-v",
        report=True,
    )
    assert "pass" not in run.verdicts()
    text = (
        run.out
        + json.dumps(run.report)
        + "".join((tmp_path / n).read_text() for n in ("r.html", "r.xml"))
    )
    assert [value for value in secret.ravel() if str(value)[:8] in text] == []


def test_a_reproducer_names_no_host_or_folder(cli, faulty, keypoints, tmp_path):
    delegate = faulty(
        "wrong_value", operator=CODES["SUB"], say=f"opened {tmp_path}/x on lab-board-7"
    )
    for command in (["model", keypoints], ["sweep", "--id", "sweep/SUB"]):
        cli(
            *command,
            *delegate,
            "--save-failures",
            "out",
            env={"DELEGATE_CHECK_BOARD": "lab-board-7"},
        )
    text = b"".join(file.read_bytes() for file in (tmp_path / "out").glob("*/*"))
    assert b"opened x on HOST" in text
    assert [word for word in ("lab-board-7", "/tmp/", sys.prefix) if word.encode() in text] == []


def test_explorers_side_files_are_guarded_and_stale_ones_go(cli, keypoints, tmp_path):
    arguments = [keypoints, "--backend", "XNNPACK", "--explorer", "x.json"]
    assert cli("profile", *arguments, "--seconds", 0.05).status == 0
    assert (tmp_path / "x.time.json").exists()
    assert cli("model", *arguments).status == 0
    assert not (tmp_path / "x.time.json").exists()
    (tmp_path / "x.error.json").write_text("my notes")
    assert (cli("model", *arguments).status, (tmp_path / "x.error.json").read_text()) == (
        2,
        "my notes",
    )


def feeding(tmp_path, shape, *inputs, **said):
    net = Net()
    net.node("NEG", [net.input(shape)])
    model = with_metadata(net.save(tmp_path / "m.tflite"), metadata.NAME, task_metadata(**said))
    return fed(delegate.graph.reader.read(model), Feeding(inputs), SAMPLES)


def test_pictures_are_scaled_as_the_metadata_says(tmp_path):
    Image.new("RGB", (2, 2), (255, 0, 51)).save(tmp_path / "a.png")
    found = feeding(tmp_path, [1, 2, 2, 3], tmp_path / "a.png", mean=[127.5], deviation=[127.5])
    np.testing.assert_allclose(found.graph.feeds()[0][0, 0, 0], [1, -1, -0.6])


def test_nothing_in_a_folder_is_passed_over_in_silence(tmp_path):
    (folder := tmp_path / "in/deeper").mkdir(parents=True)
    for name in ("a.webp", "b.TIFF"):
        Image.new("RGB", (2, 2), "red").save(folder / name)
    Image.new("RGBA", (2, 2)).save(folder / "c.png")
    (folder / "d.heic").touch()
    found = feeding(tmp_path, [1, 2, 2, 3], tmp_path / "in")
    assert (len(found.samples), found.graph.feeds(2)[0].min()) == (3, 1)
    assert [word for word in ("d.heic", "transparent") if word not in str(found.notes)] == []


@pytest.mark.parametrize(("format", "subtype"), [("WAV", "FLOAT"), ("WAVEX", "PCM_24")])
def test_sound_is_resampled_to_the_models_rate(tmp_path, format, subtype):
    def tone(rate):
        return np.sin(2 * np.pi * 440 * np.arange(rate) / rate) / 2

    soundfile.write(tmp_path / "a.wav", tone(44100), 44100, subtype, format=format)
    [values] = feeding(tmp_path, [1, 800], tmp_path / "a.wav", rate=16000).graph.feeds()
    np.testing.assert_allclose(values[0, 100:], tone(16000)[100:800], atol=1e-3)
