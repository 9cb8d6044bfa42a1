"""Bundles, weights in another file, and very large models."""

import io
import os
import struct
import zipfile

import numpy as np
import pytest

from delegate.graph import metadata
from tests.sources.model.nets import CODES, Net, edited, reproduce, task_metadata, with_metadata

pytestmark = pytest.mark.litert
PAIR = {"operator": CODES["NEG"], "after": CODES["TANH"]}


def model_of(path, *operators):
    net = Net()
    x = net.input([8])
    for operator in operators:
        x = net.node(operator, [x])
    return net.save(path)


def answer_of(path):
    from ai_edge_litert.interpreter import Interpreter

    (interpreter := Interpreter(str(path))).allocate_tensors()
    interpreter.set_tensor(0, np.ones(8, np.float32))
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist()


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return file.getvalue()


@pytest.fixture
def task(tmp_path):
    """As MediaPipe's gesture recogniser: a bundle in a bundle, after two bytes of padding."""
    bad = model_of(tmp_path / "a.tflite", "TANH", "NEG").read_bytes()
    good = model_of(tmp_path / "b.tflite", "ABS", "SQRT").read_bytes()
    content = zipped(hand_task=zipped(bad_tflite=bad), good_tflite=good, labels_txt=b"wave")
    (path := tmp_path / "gesture.task").write_bytes(b"\0\0" + content)
    return path


def wholes(run):
    return {r["id"]: r["verdict"] for r in run.results if r["id"].endswith("/whole")}


def test_each_model_of_a_task_is_checked_and_repaired(cli, faulty, task, tmp_path):
    fault = faulty("wrong_value", **PAIR)
    run = cli("model", task, *fault, report=True)
    assert wholes(run) == {"gesture_hand_bad/whole": "wrong", "gesture_good/whole": "pass"}
    assert "model gesture.task " in run.out.replace(f"{tmp_path}/", "")
    run = cli("repair", task, "-o", "out.task", *fault, report=True)
    assert [edit["model"] for edit in run.report["repair"]["edits"]] == ["hand.task/bad.tflite"]
    assert set(wholes(cli("model", "out.task", *fault, report=True)).values()) == {"pass"}
    with zipfile.ZipFile(tmp_path / "out.task") as archive:
        assert archive.read("labels.txt") == b"wave"
        assert archive.read("good.tflite") == (tmp_path / "b.tflite").read_bytes()
    assert (tmp_path / "out.task").read_bytes().rindex(b"TFL3") % 16 == 4


def test_a_task_gets_no_pin(cli, faulty, task, tmp_path):
    fault = faulty("wrong_value", operator=CODES["TANH"])
    run = cli("repair", task, "-o", "out.task", *fault)
    assert (run.status, (tmp_path / "out.task").exists()) == (1, False)
    assert "MediaPipe Tasks refuses a model with a second subgraph" in run.out
    for model, is_said in [(tmp_path / "a.tflite", False), (tmp_path / "a.tflite", True)]:
        with_metadata(model, metadata.NAME if is_said else b"other", task_metadata())
        run = cli("repair", model, "-o", "out.tflite", *fault)
        assert (run.status, "MediaPipe Tasks" in run.out) == (0, is_said)


def test_a_bundle_of_litert_lm_is_checked_and_written_again(cli, converted, faulty, tmp_path):
    bundle = converted / "chat.litertlm"
    fault = [*faulty("wrong_value", operator=CODES["COS"]), "--tokens", 2, "--signature", "decode"]
    before = cli("model", bundle, *fault, "--id", "*/whole", report=True)
    names = ["chat_tf_lite_prefill_decode/whole", "chat_tf_lite_aux/whole"]
    assert wholes(before) == dict.fromkeys(names, "wrong")
    assert cli("repair", bundle, "-o", "chat.litertlm", *fault).status == 0
    after = cli("model", "chat.litertlm", *fault, "--id", "*/whole", report=True)
    assert wholes(after) == dict.fromkeys(names, "fallback")
    old, new = bundle.read_bytes(), (tmp_path / "chat.litertlm").read_bytes()
    tokenizer = old[old.index(b"x\x9c\xab\xae") - 8 :][:18]
    assert new.index(tokenizer) % 16384 == 0


@pytest.mark.parametrize("kept", [9, 40, 20_000, -100_000])
def test_a_cut_bundle_is_refused(cli, converted, tmp_path, kept):
    (tmp_path / "cut.litertlm").write_bytes((converted / "chat.litertlm").read_bytes()[:kept])
    run = cli("model", "cut.litertlm")
    assert (run.status, "cut.litertlm: the bundle is truncated" in run.err) == (2, True)


def test_errors_name_the_member(cli, tmp_path):
    model = model_of(tmp_path / "a.tflite", "NEG").read_bytes()
    (tmp_path / "a.task").write_bytes(zipped(m_tflite=model[:60]))
    assert "a.task (m.tflite): the model is truncated" in cli("model", "a.task").err
    (tmp_path / "a.task").write_bytes(zipped(notes_txt=b"none"))
    assert "it holds none" in cli("model", "a.task").err


def test_weights_may_be_in_another_file(cli, faulty, tmp_path):
    net = Net()
    net.node("NEG", [net.node("TANH", [net.binary("MUL", net.input([8]), net.weights(8))])])
    answer = answer_of(model := net.save(tmp_path / "m.tflite"))

    def move_out(model, schema):
        tensor = model.subgraphs[0].tensors[1]
        (tmp_path / "w.bin").write_bytes(bytes(5) + model.buffers[tensor.buffer].data.tobytes())
        model.buffers[tensor.buffer].data, tensor.buffer, tensor.externalBuffer = None, 0, 7
        model.externalBufferGroups = [schema.ExternalBufferGroupT("w.bin")]
        model.externalBuffers = [schema.ExternalBufferT(7, 0, 5, 32, "unpacked")]

    edited(model, move_out)
    assert cli("model", model, *faulty(), report=True).verdicts() == {"pass": 4}
    assert cli("repair", model, "-o", "out.tflite", *faulty("wrong_value", **PAIR)).status == 0
    assert answer_of(tmp_path / "out.tflite") == answer
    os.truncate(tmp_path / "w.bin", 20)
    assert "w.bin: it lacks some of the weights" in cli("model", model).err


@pytest.mark.slow
def test_a_file_of_over_4_gib(cli, faulty, tmp_path):
    net = Net()
    net.node("NEG", [net.node("TANH", [net.binary("MUL", net.input([8]), net.weights(8))])])

    def move_back(model, schema):
        model.buffers[1] = schema.BufferT(offset=2**32, size=32)

    with edited(net.save(tmp_path / "m.tflite"), move_back).open("r+b") as file:
        file.seek(2**32)
        file.write(struct.pack("8f", *np.linspace(-1, 1, 8)))
    run = cli("model", "m.tflite", *faulty(), "--invokes", 1, "--id", "m/whole", report=True)
    assert (run.status, len(run.results[0]["growth"])) == (0, 3)


@pytest.mark.slow
def test_logits_of_a_long_prompt(cli, tmp_path):
    net = Net()
    operands = [net.input([1, 1024, 2]), net.weights(128256, 2), -1]
    options = "FullyConnectedOptions", {"keep_num_dims": True}
    net.node("FULLY_CONNECTED", operands, [1, 1024, 128256], *options, version=5)
    arguments = ["--backend", "builtin", "--invokes", 1, "--id", "m/0.*"]
    run = cli("model", net.save(tmp_path / "m.tflite"), *arguments, report=True)
    assert run.verdicts() == {"pass": 1}


def test_a_composite_is_cut_out_and_repaired(cli, npu, tmp_path):
    net, inside = Net(), Net()
    net.node("NEG", [net.composite([net.node("TANH", [net.input([4])])], [4])])
    inside.binary("MUL", inside.input([4]), inside.constant([2], "float32"))
    model = net.save(tmp_path / "m.tflite", None, [inside])
    assert cli("model", model, *npu(), report=True).results[1]["verdict"] == "pass"
    run = cli(
        "model", model, *npu("triple"), "--save-failures", "saved", "--save-real-data", report=True
    )
    assert run.results[1]["verdict"] == "wrong"
    assert [reproduce(folder).returncode for folder in (tmp_path / "saved").iterdir()] == [1]
    run = cli("repair", model, "-o", "out.tflite", *npu("triple"), report=True)
    assert [(edit["nodes"], edit["kind"]) for edit in run.report["repair"]["edits"]] == [
        ([1], "pin")
    ]
