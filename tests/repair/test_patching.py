"""All of a file that an edit is not about stays as it was."""

import io
import struct
import zipfile

import numpy as np
import pytest

from delegate.errors import Unsupported
from delegate.graph import patching, reader
from delegate.repair import edits
from tests.repair import plain
from tests.sources.model import nets

each_edit = pytest.mark.parametrize("edit", ["a barrier after", "GATHER", "pinned"])


def patched(path, edit, node=nets.GATHER_NODE):
    graph = reader.read(path)
    candidate = next(c for c in edits.candidates(graph, [graph.nodes[node]]) if edit in c.name)
    target = path.with_name("patched.tflite")
    patching.patch(path, target, {(0, each.node.number): each for each in candidate.make()})
    return target


@pytest.fixture
def model(tmp_path):
    return nets.keypoints().save(tmp_path / "model.tflite")


def plain_data(value):
    if isinstance(value, list | np.ndarray):
        return list(map(plain_data, value))
    return plain_data(list(vars(value).values())) if hasattr(value, "__dict__") else value


@each_edit
def test_names_signatures_and_metadata_survive(model, edit):
    def describe(model, schema):
        [graph] = model.subgraphs
        model.description, graph.name = "made by hand", "main"
        model.buffers.append(schema.BufferT(data=list(b"secret")))
        model.metadata = [schema.MetadataT("TFLITE_METADATA", len(model.buffers) - 1)]
        model.externalBufferGroups = [schema.ExternalBufferGroupT("weights.bin")]
        ends = [
            [schema.TensorMapT(f"x{n}", n) for n in each] for each in (graph.inputs, graph.outputs)
        ]
        model.signatureDefs = [schema.SignatureDefT(*ends, "serve")]

    target = patched(nets.edited(model, describe), edit)
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    old, new = (schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0) for path in (model, target))
    assert plain_data(new.subgraphs[0].operators) != plain_data(old.subgraphs[0].operators)
    new.subgraphs[0].operators = old.subgraphs[0].operators
    del new.subgraphs[1:], new.subgraphs[0].tensors[len(old.subgraphs[0].tensors) :]
    del new.buffers[len(old.buffers) :], new.operatorCodes[len(old.operatorCodes) :]
    assert plain_data(new) == plain_data(old)
    assert plain.bits(plain.answers(target)) == plain.bits(plain.answers(model))


@pytest.mark.parametrize("counted_from", ["the file", "the zip"])
def test_an_appended_zip_of_labels_survives(model, counted_from):
    packed = io.BytesIO(model.read_bytes() if counted_from == "the file" else b"")
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
        archive.writestr("vocabulary.txt", "the\n")
    model.write_bytes(model.read_bytes() * (counted_from == "the zip") + packed.getvalue())
    target = patched(model, "pinned")
    with zipfile.ZipFile(target) as archive:
        assert list(map(archive.read, archive.namelist())) == [b"cat\ndog\n", b"the\n"]
        data = target.read_bytes()
        is_absolute = struct.unpack("<I", data[-6:-2]) == (archive.start_dir,)
    assert is_absolute == (counted_from == "the file")


def test_weights_after_the_flatbuffer_are_still_found(model):
    expected, start, weights = plain.answers(model), 16384, bytearray()

    def move(model, schema):
        for buffer in model.buffers[1:]:
            buffer.offset, buffer.size = start + len(weights), len(buffer.data)
            weights.extend(bytes(buffer.data) + bytes(-buffer.size % 16))
            buffer.data = None

    model.write_bytes(nets.edited(model, move).read_bytes().ljust(start, b"\0") + weights)
    target = patched(model, "pinned", node=0)
    assert plain.bits(plain.answers(target)) == plain.bits(expected)
    assert target.read_bytes().index(weights) % 64 == 0


def test_a_barrier_keeps_an_extent_free_to_vary(tmp_path):
    net = nets.Net()
    x = net.input([1, 4], shape_signature=(-1, 4))
    net.node("NEG", [x], like={"shape_signature": (-1, 4)})
    loaded = plain.interpreter(patched(net.save(tmp_path / "m.tflite"), "a barrier after", 0))
    loaded.resize_tensor_input(0, [3, 4], strict=True)
    loaded.allocate_tensors()
    loaded.set_tensor(0, np.ones((3, 4), np.float32))
    loaded.invoke()
    assert loaded.get_tensor(1).tolist() == [[-1] * 4] * 3


def test_metadata_that_counts_nodes_is_not_left_to_go_stale(model):
    def order(model, schema):
        model.metadata = [schema.MetadataT("model_control_dependencies", 0)]

    with pytest.raises(Unsupported, match="orders nodes by their numbers"):
        patched(nets.edited(model, order), "pinned")


def test_a_pinned_node_is_judged_on_what_the_backend_gave_it(cli, faulty, tmp_path):
    """EXP makes 6 % of the thousandth by which its operand is off, and rightly so."""
    net = nets.Net()
    net.node("EXP", [net.binary("MUL", net.input([64]), net.constant([60], "float32"))])
    pinned = patched(net.save(tmp_path / "m.tflite"), "pinned", 1)
    run = cli("model", pinned, *faulty("drift"), "--precision", "float16", report=True)
    assert (run.status, run.results[-1]["verdict"]) == (0, "fallback")
