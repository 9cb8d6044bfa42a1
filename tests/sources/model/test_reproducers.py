"""What a reproducer holds, and what it must not."""

import json
import re

import numpy as np
import pytest

from delegate.errors import Unsupported
from delegate.graph import random_data, reader
from tests.sources.model import nets
from tests.sources.model.nets import CODES, Net, edited, reproduce
from tests.support import ROOT


@pytest.fixture
def private(tmp_path):
    """A model and an input, and every value of theirs as bytes and as text."""

    def name_tensors(model, schema):
        for number, tensor in enumerate(model.subgraphs[0].tensors):
            tensor.name = f"secret_layer_{number}".encode()

    net = nets.keypoints()
    model = edited(net.save(tmp_path / "secret_product.tflite"), name_tensors)
    image = net.random.uniform(-1, 1, (1, 8, 8, 3)).astype(np.float32)
    scores = net.random.uniform(-1, 1, 9).astype(np.float32)
    np.savez(tmp_path / "secret_image.npz", image, scores)
    weights = [e.value() for e in net.tensors.values() if e.constant and e.element == "float32"]
    values = np.concatenate([array.ravel() for array in (image, *weights, scores)])
    secrets = [value.tobytes() for value in values] + [str(value).encode() for value in values]
    return ["model", model, "--input", "secret_image.npz", "--save-failures", "out"], secrets


def everything_in(folder):
    return b"".join(
        str(file.relative_to(folder)).encode() + file.read_bytes() for file in folder.glob("*/*")
    )


def test_a_default_reproducer_holds_no_weight_input_or_name(cli, faulty, private, tmp_path):
    arguments, secrets = private
    run = cli(*arguments, *faulty("wrong_value"), report=True)
    saved = everything_in(tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) == 9  # One for each operator.
    assert b"secret" not in saved
    # Intermediate values, which the report quotes, are the user's too.
    quoted = {v for r in run.results for v in r["difference"]["window_expected"] if len(v) > 7}
    secrets += [text.encode() for text in quoted] + [np.float32(t).tobytes() for t in quoted]
    assert [secret for secret in secrets if secret in saved] == []
    shown = reproduce(tmp_path / "out/external-node-0-CONV_2D")
    assert (shown.returncode, shown.stdout.splitlines()[-1]) == (1, "WRONG")


def test_one_flag_writes_the_real_data(cli, faulty, private, tmp_path):
    arguments, secrets = private
    run = cli(*arguments, *faulty("wrong_value", operator=CODES["CONV_2D"]), "--save-real-data")
    saved = everything_in(tmp_path / "out")
    assert all(secret in saved for secret in secrets[:300])  # The image, and node 0's weights.
    assert "YOUR OWN weights" in run.out
    fault = json.loads((tmp_path / "out/external-node-0-CONV_2D/fault.json").read_text())
    assert fault["data"] == "real"


def test_a_fault_that_needs_the_real_data_is_not_pretended(cli, faulty, tmp_path):
    net = Net()
    # Made-up operands are never equal, so a tail of zeros is then the right answer.
    net.node("EQUAL", [net.input([20]), net.weights(20)], like={"element": "bool"})
    np.save(tmp_path / "x.npy", net.tensors[1].value())
    model = net.save(tmp_path / "m.tflite")
    run = cli("model", model, "--input", "x.npy", *faulty("wrong_tail"), "--save-failures", "o")
    assert run.status == 1
    assert "it does not fail with random weights and inputs; --save-real-data" in run.out
    assert not list((tmp_path / "o").iterdir())


def test_only_operands_that_decide_shapes_stay(tmp_path, jobs_of):
    net = Net()
    table = net.constant(np.arange(1000, 1400).reshape(100, 4))
    rows = net.node("GATHER", [table, net.constant(range(50, 58))], [8, 4], "GatherOptions")
    net.node("TILE", [rows, net.constant([2, 3])], [16, 12], "TileOptions")
    graph = jobs_of(net.save(tmp_path / "m.tflite"))[-1].test().graph
    piece = graph.piece(graph.nodes)
    anonymous = random_data.anonymous(piece, 1, 1)
    same = [
        spec.value().tolist()
        for number, spec in anonymous.tensors.items()
        if spec.values and (spec.value() == piece.tensors[number].value()).all()
    ]
    assert same == [[2, 3]]
    assert 0 <= anonymous.tensors[1].value().min() < anonymous.tensors[1].value().max() <= 100


def test_custom_options_are_never_saved_by_default(tmp_path):
    net = Net()
    net.node("CUSTOM", [net.input([4])], custom_name=b"Npu", custom_options=b"compiled weights")
    with pytest.raises(Unsupported, match="may hold your data"):
        random_data.anonymous(reader.read(net.save(tmp_path / "m.tflite")), 1, 1)


def test_the_docs_list_exactly_the_operands_that_stay():
    section = (
        (ROOT / "docs/contributing/methods.md").read_text().partition("| Operands, from 0 |")[2]
    )
    rows = re.findall(r"^\| ([\d, ]+) \| (.*) \|$", section, re.MULTILINE)
    listed = {
        operator: tuple(map(int, positions.split(",")))
        for positions, operators in rows
        for operator in operators.split(", ")
    }
    assert listed == random_data.SHAPE_OPERANDS
    assert set(listed) <= set(CODES)
