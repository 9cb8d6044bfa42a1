"""Models that only their delegate can run."""

import pytest

from tests.sources.model.nets import Net


@pytest.fixture
def compiled(tmp_path):
    net = Net()
    net.node("CUSTOM", [net.input([1, 4])], custom_name=b"npu-program")
    return net.save(tmp_path / "compiled.tflite")


@pytest.fixture
def original(tmp_path):
    net = Net()
    net.binary("MUL", net.node("NEG", [net.input([1, 4])]), net.constant([-2], "float32"))
    return net.save(tmp_path / "original.tflite")


@pytest.mark.parametrize(
    ("fault", "verdict", "words"),
    [
        ("none", "unsupported", "writes its outputs and repeats itself; to check the values"),
        ("write_nothing", "wrong", "does not write output 0"),
        ("count", "wrong", "does not repeat itself"),
        ("raise", "error", "npu: bad program"),
        ("crash", "crash", "SIGSEGV at invoke"),
    ],
)
def test_without_a_reference_it_is_never_ok(cli, npu, compiled, fault, verdict, words):
    run = cli("model", compiled, *npu(fault), "--save-failures", "out", report=True)
    assert (run.status, run.results[-1]["verdict"]) == (1, verdict)
    assert words in run.results[-1]["detail"]
    assert ("no reproducer was written" in run.out) == (fault != "none")


@pytest.mark.parametrize(
    ("fault", "status", "verdict"), [("none", 0, "pass"), ("triple", 1, "wrong")]
)
def test_the_original_says_whether_it_is_right(
    cli, npu, compiled, original, fault, status, verdict
):
    run = cli("model", compiled, "--reference", original, *npu(fault), report=True)
    assert (run.status, run.results[-1]["verdict"]) == (status, verdict)


def test_a_run_that_checked_nothing_is_not_ok(cli, compiled):
    run = cli("model", compiled)
    assert (run.status, "OK" in run.out) == (1, False)
    assert "nothing could be checked" in run.out
    assert "the delegate does not claim it" in run.out


def test_a_reference_of_another_form_is_refused(cli, compiled, keypoints):
    run = cli("model", compiled, "--reference", keypoints)
    assert run.status == 2
    assert "and the model's are float32[1, 4]" in run.err
