"""Pictures, sound, raw bytes and many samples as inputs; and several models in one command."""

import subprocess
import sys
import wave

import numpy as np
import pytest
from PIL import Image

import delegate
from delegate.errors import InputError
from delegate.sources.model.feeding import Feeding
from delegate.sources.model.model_inputs import fed
from tests.sources.model.nets import CODES, SAMPLES, Net, scales


def taking(shape, element="float32", **more):
    net = Net()
    net.node("RELU", [net.input(shape, element, name="x", **more)])
    return net


def feed(net, *paths, **more):
    graph, _, notes, *_ = fed(net.graph(), Feeding(paths, **more), SAMPLES)
    return graph.feeds()[0], "\n".join(notes)


def picture(path, colour=(255, 51, 0), size=(6, 4)):
    Image.new("RGB", size, colour).save(path)
    return path


@pytest.mark.parametrize(
    ("net", "more", "pixel", "words"),
    [
        (taking([1, 2, 2, 3]), {}, [1, 0.2, 0], "pixels scaled to 0 to 1"),
        (taking([1, 2, 2, 3]), {"pixel_range": (-1, 1)}, [1, -0.6, -1], "scaled to -1 to 1"),
        (taking([1, 2, 2, 3], "uint8"), {}, [255, 51, 0], "stored as 0 to 255"),
        (taking([1, 2, 2, 3], "int8", scales=scales(1)), {}, [127, -77, -128], "-128 to 127"),
        (
            taking([1, 2, 2, 3], "int8", scales=scales(0.01, 5)),
            {"pixel_range": (0, 1)},
            [105, 25, 5],
            "quantised with scale 0.01 and zero point 5",
        ),
        (taking([2, 2, 1], "uint8"), {}, [106], "as grey"),
    ],
)
def test_a_picture_is_resized_and_scaled(tmp_path, net, more, pixel, words):
    values, notes = feed(net, picture(tmp_path / "a.PNG"), **more)
    np.testing.assert_allclose(values.reshape(4, -1), [pixel] * 4, atol=1e-6)
    assert words in notes
    assert "resized from 6x4 to 2x2" in notes


def test_channels_first_sixteen_bits_and_a_turned_camera(tmp_path):
    values, _ = feed(taking([1, 3, 5, 5], "uint8"), picture(tmp_path / "a.bmp"))
    assert values[0, :, 2, 2].tolist() == [255, 51, 0]
    Image.fromarray(np.full((2, 2), 0x8000, np.uint16)).save(tmp_path / "deep.png")
    assert feed(taking([1, 2, 2, 1], "uint8"), tmp_path / "deep.png")[0].max() == 128
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (6, 4)).save(tmp_path / "a.jpg", exif=turned)
    assert "from 4x6" in feed(taking([1, 2, 2, 3]), tmp_path / "a.jpg")[1]


@pytest.mark.parametrize(
    ("width", "frames"),
    [(1, b"\xc0\xc0\x00\x80"), (2, np.int16([2**14, 2**14, -(2**15), 0]).tobytes())],
)
def test_sound_is_mixed_and_padded(tmp_path, width, frames):
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((2, width, 16000, 0, "NONE", ""))
        sound.writeframes(frames)
    values, notes = feed(taking([1, 3]), tmp_path / "a.wav")
    assert values.tolist() == [[0.5, -0.5, 0]]
    assert "16,000 Hz" in notes
    assert "padded with silence to 3 samples" in notes
    assert feed(taking([2], "int16"), tmp_path / "a.wav")[0].tolist() == [2**14, -(2**14)]


def test_raw_bytes_and_floats_for_a_quantised_input(tmp_path):
    net = taking([2], "int8", scales=scales(0.5, 1))
    (tmp_path / "a.bin").write_bytes(b"PK")
    assert feed(net, tmp_path / "a.bin")[0].tolist() == [80, 75]
    values, notes = feed(net, np.array([-1.0, 1000]))
    assert (values.tolist(), "CLIPPED" in notes) == ([-1, 127], True)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.bin", b"123", "which is 48 bytes, not 3"),
        ("a.png", b"\x89PNG\r\n", "cannot read it as a picture"),
        ("a.wav", b"RIFF", "cannot read it as a WAV"),
        ("a.npz", b"PK\5\6" + bytes(18), "it holds no array"),
        ("a.txt", b"1 2 3", "not a NumPy file"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{words}"):
        feed(taking([1, 12] if name == "a.wav" else [1, 2, 2, 3]), tmp_path / name)


def test_an_input_that_is_not_given_is_seeded():
    net = Net()
    net.binary("ADD", net.input([2], name="a"), net.input([2], name="b"))
    samples = [{"b": np.float32([n, n])} for n in (1, 2)]
    graph, names, notes, *_ = fed(net.graph(), Feeding(samples), SAMPLES)
    assert (names, graph.tensors[1].value(1).tolist()) == (["inputs[0]", "inputs[1]"], [2, 2])
    assert notes == ["input 0 ('a') is seeded where it is not given"]


def test_a_shape_is_given_to_an_open_extent(cli, tmp_path):
    model = taking([1, 4], shape_signature=(-1, 4)).save(tmp_path / "m.tflite")
    run = cli("model", model, "--shape", "t0=5x4", "--backend", "builtin", report=True)
    assert run.results[0]["signature"] == "RELU(float32[5,4]) -> float32[5,4]"
    assert "needs float32[-1, 4], not [5, 3]" in cli("model", model, "--shape", "5,3").err


def test_the_worst_sample_is_named(cli, faulty, tmp_path):
    """A drift of a thousandth is largest where the values are."""
    (tmp_path / "samples").mkdir()
    for name, size in (("a", 0), ("b", 9), ("c", 0)):
        np.savez(tmp_path / f"samples/{name}.npz", np.full(4, size, np.float32))
    model = taking([4]).save(tmp_path / "m.tflite")
    run = cli("model", model, "--input", "samples", *faulty("drift"), report=True)
    assert run.verdicts() == {"wrong": 2}
    assert "the worst of 3 samples is samples/b.npz" in run.out


def test_no_sample_is_blamed_for_what_only_a_seeded_input_shows(cli, faulty, tmp_path):
    net = Net()
    net.node("TANH", [net.input([64])])
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", net.random.uniform(0, 1, 64).astype(np.float32))
    flags = ["--input", "a.npy", "--input", "b.npy", *faulty("lose_sign")]
    run = cli("model", net.save(tmp_path / "m.tflite"), *flags, report=True)
    assert run.verdicts() == {"wrong": 2}
    assert all(r["detail"].endswith("on a seeded input, not one of yours") for r in run.results)


def test_a_folder_of_models_and_one_of_pictures(cli, faulty, faulty_library, tmp_path):
    for folder in ("models/old", "pictures"):
        (tmp_path / folder).mkdir(parents=True)
    for number, name in enumerate(("a.png", "b.jpg", "c.bmp")):
        picture(tmp_path / "pictures" / name, (200, 90 * number, 9))
    taking([1, 4, 4, 3]).save(tmp_path / "models/net.tflite")
    taking([1, 2, 2, 1]).save(tmp_path / "models/old/net.tflite")
    net = Net()
    net.node("NEG", [net.node("TANH", [net.input([1, 3, 3, 3])])])
    net.save(tmp_path / "models/bad.tflite")
    delegate_flags = faulty("wrong_value", operator=CODES["NEG"])
    arguments = ["model", "models", "--input", "pictures", "--backend", "builtin"]
    run = cli(*arguments, *delegate_flags, report=True)
    rows = [line.split() for line in run.out.splitlines()]
    assert rows[rows.index(["model", "builtin", "external"]) + 1 :][:3] == [
        ["bad", "pass", "wrong", "at", "node", "1"],
        ["models/net", "pass", "pass"],
        ["old/net", "pass", "pass"],
    ]
    assert "resized from 6x4 to 3x3" in run.out
    found = {(r["id"], r["backend"]): r["verdict"] for r in run.with_scenarios}
    options = {"fault": "wrong_value", "operator": str(CODES["NEG"])}
    from_python = delegate.check_model(
        tmp_path / "models",
        inputs=[tmp_path / "pictures"],
        backends=["builtin", "external"],
        delegate=faulty_library,
        delegate_options=options,
    )
    assert {(r.id, r.backend): r.verdict for r in from_python} == found
    flags = [f"--delegate-models={tmp_path}/models", f"--delegate-input={tmp_path}/pictures"]
    flags += ["--delegate-backend=builtin,external", f"--delegate-library={faulty_library}"]
    flags += [f"--delegate-options={delegate_flags[-1]}", "--delegate-write-baseline=known"]
    command = [sys.executable, "-m", "pytest", *flags, "-n", "2", "--dist=loadgroup"]
    session = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert f"2 failed, {len(found) - 4} passed, 2 skipped" in session.stdout
    lines = (tmp_path / "known").read_text().splitlines()
    assert [line for line in lines if line.endswith("wrong")] == [
        "bad/1.neg,external,wrong",
        "bad/whole,external,wrong",
    ]
