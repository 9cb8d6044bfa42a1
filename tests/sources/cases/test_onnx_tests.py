import os
import sys

import numpy as np
import pytest

import delegate
from delegate import limits, sources
from delegate.errors import InputError
from tests.support import addition, write_cases

onnx = pytest.importorskip("onnx")
helper, from_array = onnx.helper, onnx.numpy_helper.from_array

A, B = np.array([5, 7], np.float32), np.array([1, 2], np.float32)
FLOAT = onnx.TensorProto.FLOAT


def value(name):
    return helper.make_tensor_value_info(name, FLOAT, None)


def write(folder, nodes=None, data_sets=(([A, B], [A - B]),), inputs="ab", opset=21, **graph):
    nodes = [helper.make_node("Sub", ["a", "b"], ["y"])] if nodes is None else nodes
    declared = [value(name) if isinstance(name, str) else name for name in inputs]
    model = helper.make_model(
        helper.make_graph(nodes, "graph", declared, [value("y")], **graph),
        opset_imports=[helper.make_opsetid("", opset)] if opset else [],
    )
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    for number, data_set in enumerate(data_sets):
        place = folder / f"test_data_set_{number}"
        place.mkdir()
        for role, tensors in zip(("input", "output"), data_set, strict=True):
            for index, data in enumerate(tensors):
                tensor = from_array(data) if isinstance(data, np.ndarray) else data
                (place / f"{role}_{index}.pb").write_bytes(tensor.SerializeToString())
    return folder


def only_case(folder):
    (case,) = delegate.load_cases(folder)
    return case


def test_a_test_has_one_id_however_it_is_reached(tmp_path, monkeypatch):
    folder = write(tmp_path / "node" / "test_sub.v2")
    (folder / "data.json").write_text('{"atol": 1e-7, "rtol": 1e-3}')
    monkeypatch.chdir(folder)
    for path in (tmp_path, folder, folder / "model.onnx", ".", "model.onnx"):
        case = only_case(path)
        assert (case.id, case.suite) == ("test_sub_v2/test_data_set_0", "test_sub.v2")
        assert str(case) == "SUB(float32[2], float32[2]) -> float32[2]"


def test_run_and_build_take_tests_beside_case_files(tmp_path, cli):
    write(tmp_path / "in" / "sub", data_sets=[([A, B], [A - B]), ([A, B], [A + B])])
    write_cases(tmp_path / "in" / "add.json", addition())
    done = cli("run", "in", "--backend", "builtin", report=True)
    assert {result["id"]: result["verdict"] for result in done.results} == {
        "add/add_suite/case": "pass",
        "sub/test_data_set_0": "pass",
        "sub/test_data_set_1": "wrong",
    }
    assert cli("build", "in/sub", "-o", "out").status == 0
    assert len(list(tmp_path.glob("out/*/*.tflite"))) == 2


def test_data_sets_come_in_numerical_order(tmp_path):
    folder = write(tmp_path / "t", data_sets=[([A + n, B], [A + n - B]) for n in range(11)])
    assert [case.inputs[0].data[0] for case in delegate.load_cases(folder)] == [*range(5, 16)]


def test_tests_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for place in ("new/x/sub", "old/x/sub", "old/y/sub"):
        write(tmp_path / place)
    labels = [case.id.rpartition("/")[0] for case in delegate.load_cases(tmp_path)]
    assert labels == ["new/x/sub", "old/x/sub", "y/sub"]


@pytest.mark.parametrize("inputs", ["b", "ab"])
def test_an_initializer_is_a_constant(tmp_path, inputs):
    data_sets, initializer = [([B], [A - B])], [from_array(A, "a")]
    case = only_case(write(tmp_path / "t", None, data_sets, inputs, initializer=initializer))
    assert [(tensor.data[0], tensor.constant) for tensor in case.inputs] == [(5, True), (1, False)]


def test_a_file_feeds_the_input_that_it_names(tmp_path):
    data_sets = [([from_array(B, "b"), from_array(A, "a")], [A - B])]
    case = only_case(write(tmp_path / "t", None, data_sets, initializer=[from_array(A * 0, "a")]))
    assert [(tensor.data[0], tensor.constant) for tensor in case.inputs] == [(5, False), (1, False)]


def test_omitted_operands_at_the_end_are_dropped(tmp_path):
    case = only_case(write(tmp_path / "t", [helper.make_node("Sub", ["a", "b", ""], ["y", ""])]))
    assert str(case) == "SUB(float32[2], float32[2]) -> float32[2]"


def tensor(**fields):
    return onnx.TensorProto(**{"data_type": FLOAT, "dims": [2], **fields})


def second_input(data):
    return {"data_sets": [([A, data], [A])]}


def sub(inputs="ab", outputs="y", **attributes):
    return helper.make_node("Sub", list(inputs), list(outputs), **attributes)


SEQUENCE = helper.make_tensor_sequence_value_info("b", FLOAT, None)
OPTIONAL = helper.make_value_info("b", helper.make_optional_type_proto(value("b").type))
SPARSE = helper.make_sparse_tensor(from_array(B, "b"), from_array(np.arange(2)), [2])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"nodes": [sub("ab", "c"), sub("cb")]}, "has 2 nodes"),
        ({"nodes": []}, "has 0 nodes"),
        ({"nodes": [sub(outputs="yz")]}, "no output of the model"),
        ({"nodes": [sub(["", "b"])]}, "takes 2 operands, not 1"),
        ({"nodes": [sub(body=onnx.GraphProto())]}, "'body' is of type graph"),
        ({"nodes": [helper.make_node("Frob", ["a"], ["y"])]}, "unknown operator 'Frob'"),
        ({"inputs": ["a", SEQUENCE]}, "no sequence values"),
        ({"inputs": ["a", OPTIONAL]}, "no optional values"),
        ({"sparse_initializer": [SPARSE]}, "sparse initializers"),
        (second_input(tensor(data_type=onnx.TensorProto.BFLOAT16)), "type bfloat16"),
        (second_input(tensor(data_type=onnx.TensorProto.STRING)), "type string"),
        (second_input(tensor(data_type=999)), "type 999"),
    ],
)
def test_what_no_case_can_hold_is_unsupported(tmp_path, changes, reason):
    assert reason in only_case(write(tmp_path / "t", **changes)).unsupported


@pytest.mark.parametrize("location", ["b.bin", "../b.bin"])
def test_external_data_is_never_read(tmp_path, location):
    stored = tensor(name="b", data_location=onnx.TensorProto.EXTERNAL)
    stored.external_data.add(key="location", value=location)
    folder = write(tmp_path / "t", None, [([A], [A - B])], "a", initializer=[stored])
    (folder / location).write_bytes(B.tobytes())
    assert "external file" in only_case(folder).unsupported


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data_sets": []}, "model.onnx: no test_data_set_0"),
        ({"data_sets": [([A], [A])]}, "input_1.pb, for 'b', is missing"),
        ({"data_sets": [([A, B], [])]}, "output_0.pb, for 'y', is missing"),
        ({"data_sets": [([A, B, B], [A])]}, "input_2.pb: the model has no input left"),
        ({"nodes": [sub("ac")]}, "nothing provides the node's input 'c'"),
        ({"opset": None}, "imports no opset"),
        (second_input(onnx.TensorProto()), "input_1.pb: a tensor has no type"),
        (second_input(tensor(raw_data=b"12345")), "does not fill its shape"),
        (second_input(tensor(dims=[-1], float_data=[1, 2])), "does not fill its shape"),
        (second_input(tensor(dims=[2**40, 2**40])), "over the limit of 256 MiB"),
    ],
)
def test_a_broken_test_is_bad_input(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        delegate.load_cases(write(tmp_path / "t", **changes))


@pytest.mark.parametrize(
    ("file", "size", "message"),
    [
        ("model.onnx", 0, "it has no graph"),
        ("model.onnx", 20, "not an ONNX model, or a damaged one"),
        ("model.onnx", limits.FILE_BYTES + 1, "larger than the limit of 64 MiB"),
        ("test_data_set_0/input_0.pb", 8, "not an ONNX tensor, or a damaged one"),
        ("test_data_set_0/output_0.pb", limits.FILE_BYTES + 1, "larger than the limit"),
    ],
)
def test_a_file_of_the_wrong_size_is_named(tmp_path, file, size, message):
    os.truncate(write(tmp_path / "t") / file, size)
    with pytest.raises(InputError, match=f"{file}: .*{message}"):
        delegate.load_cases(tmp_path)


def test_bad_input_gives_one_message_and_status_2(tmp_path, cli):
    os.truncate(write(tmp_path / "t") / "model.onnx", 20)
    done = cli("run", "t", "--backend", "builtin")
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)


def test_only_onnx_tests_need_onnx(tmp_path, monkeypatch):
    folder = write(tmp_path / "t")
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "delegate.sources.cases.onnx_tests", raising=False)
    monkeypatch.delattr(sources.cases, "onnx_tests", raising=False)
    assert only_case(write_cases(tmp_path / "add.json", addition())).operator == "ADD"
    with pytest.raises(InputError, match=r"pip install 'delegate-check\[onnx\]'"):
        delegate.load_cases(folder)
