"""Damaged models, and inputs that do not fit."""

import contextlib
import os
import struct

import numpy as np
import pytest

from delegate import limits
from delegate.errors import InputError
from delegate.graph import reader
from delegate.graph.flat import File, Table
from delegate.sources.model.bundles import ModelFile
from delegate.sources.model.feeding import Feeding
from delegate.sources.model.model_file import Model
from delegate.sources.model.model_inputs import fed
from tests.sources.model.nets import SAMPLES, Net, edited, scales


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "not a TFLite model"), (b"\x08\x07onnx" * 9, "not a TFLite model"), (None, "truncated")],
)
def test_a_file_that_is_no_model_gets_status_2(cli, keypoints, content, message):
    keypoints.write_bytes(keypoints.read_bytes()[:900] if content is None else content)
    run = cli("model", keypoints, "--backend", "builtin")
    assert (run.status, run.out) == (2, "")
    assert "keypoints.tflite: " in run.err
    assert message in run.err


def test_truncations_of_other_peoples_models_are_refused(shared, tmp_path):
    path = tmp_path / "cut.tflite"
    for model in sorted((shared / "models").glob("*.tflite")):
        # A model needs neither the padding at its end nor the archive of labels that may follow.
        data = model.read_bytes().partition(b"PK\x03\x04")[0]
        for size in np.linspace(0, len(data.rstrip(b"\0")) - 1, 25, dtype=int):
            path.write_bytes(data[:size])
            with pytest.raises(InputError, match=r"truncated|not a TFLite model"):
                reader.read(path)


def test_a_flipped_bit_gives_jobs_or_a_message(keypoints):
    data, random, refused = keypoints.read_bytes(), np.random.default_rng(1), 0
    for bit in random.integers(0, 8 * len(data), 200):
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        keypoints.write_bytes(flipped)
        try:
            jobs = Model(
                ModelFile(keypoints, keypoints), Feeding(), contextlib.ExitStack()
            ).listed_jobs()
        except InputError:
            refused += 1
        else:
            assert all(str(job.test().graph) for job in jobs)
    assert 10 < refused < 190


def test_a_node_that_kills_tflite_costs_only_that_node(tmp_path, check):
    net = Net()
    x = net.input([4], "int8", scales=scales(1))
    net.node("RELU", [net.node("ADD", [x, x], None, "AddOptions", like={"scales": scales(1e-9)})])
    add, relu, whole = check(net.save(tmp_path / "m.tflite"))
    assert (add.verdict, relu.verdict, whole.verdict) == ("unsupported", "pass", "unsupported")
    assert "died with SIGABRT" in add.detail


def test_limits_are_stated(tmp_path, keypoints):
    net = Net()
    net.node("NEG", [net.input([2**15, 2**15])])
    with pytest.raises(InputError, match=r"over the limit of [\d,]+ MiB"):
        reader.read(net.save(tmp_path / "m.tflite"))
    os.truncate(keypoints, limits.MEMORY + 1)
    with pytest.raises(InputError, match="this machine's limit"):
        reader.read(keypoints)


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        reader.read(tmp_path / "pipe")


def test_offsets_that_all_lead_to_one_large_table_are_refused(tmp_path):
    net = Net()
    x = net.input([1])
    net.node("ADD_N", [x] * 20_000)
    for _ in range(300):
        net.node("NEG", [x])
    data = bytearray(net.save(tmp_path / "m.tflite").read_bytes())
    [subgraph] = Table(file := File(bytes(data)), "Model", file.follow(0)).tables(
        "Subgraphs", "SubGraph"
    )
    first, _ = subgraph.span("Operators")
    target = first + struct.unpack_from("<I", data, first)[0]
    for place in range(first, first + 4 * 301, 4):
        struct.pack_into("<I", data, place, target - place)
    (tmp_path / "m.tflite").write_bytes(data)
    with pytest.raises(InputError, match="far more than a model of its size"):
        reader.read(tmp_path / "m.tflite")


def with_inputs(graph, paths):
    return fed(graph, Feeding(paths), SAMPLES).graph


@pytest.fixture
def two_inputs(tmp_path):
    def name_inputs(model, schema):
        tensors = model.subgraphs[0].tensors
        tensors[0].name, tensors[1].name = b"serving_default_left:0", b"right"

    net = Net()
    net.binary("SUB", net.input([2, 3]), net.input([3]))
    return reader.read(edited(net.save(tmp_path / "m.tflite"), name_inputs))


LEFT, RIGHT = np.arange(6, dtype=np.float32).reshape(2, 3), np.ones(3, np.float32)


def test_inputs_go_by_order_or_by_name_however_they_were_saved(two_inputs, tmp_path):
    np.save(tmp_path / "left.npy", np.asfortranarray(LEFT).astype(">f4"))
    np.save(tmp_path / "right.npy", RIGHT)
    np.savez(tmp_path / "ordered.npz", LEFT, RIGHT)
    np.savez_compressed(tmp_path / "named.npz", right=RIGHT, left=LEFT)
    for names in (["left.npy", "right.npy"], ["ordered.npz"], ["named.npz"]):
        feeds = with_inputs(two_inputs, [tmp_path / name for name in names]).feeds()
        assert [feed.tolist() for feed in feeds] == [LEFT.tolist(), RIGHT.tolist()]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (
            {"left": LEFT, "right": LEFT},
            r"input 1 \('right'\) needs float32\[3\], not float32\[2, 3",
        ),
        ({"left": LEFT, "right": np.ones(3)}, r"needs float32\[3\], not float64\[3\]"),
        ({"left": LEFT, "right": RIGHT, "arr_0": RIGHT}, "no place for 3 arrays"),
        ({"left": LEFT, "wrong": RIGHT}, "no input named 'wrong'.*'right'"),
        ({"left": LEFT, "right": np.array([None])}, "cannot read it as arrays of numbers"),
    ],
)
def test_an_input_that_does_not_fit_names_the_tensor(two_inputs, tmp_path, arrays, message):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(InputError, match=message):
        with_inputs(two_inputs, [tmp_path / "x.npz"])


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_a_truncated_input_is_refused(two_inputs, tmp_path, save):
    with (tmp_path / "x").open("wb") as file:
        save(file, LEFT)
    data = (tmp_path / "x").read_bytes()
    for size in range(0, len(data), 7):
        (tmp_path / "x").write_bytes(data[:size])
        with pytest.raises(InputError, match=r"cannot read it|not a NumPy file"):
            with_inputs(two_inputs, [tmp_path / "x"])
