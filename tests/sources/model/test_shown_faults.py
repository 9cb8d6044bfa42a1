"""Real faults of XNNPACK in LiteRT 2.4.1, shown by their reproducers alone."""

import pytest

from tests.sources.model.nets import reproduce

pytestmark = pytest.mark.litert


@pytest.mark.parametrize(
    ("name", "said", "place", "word"),
    [
        ("two_signatures", "the signature decode fails", "subgraph 1 nodes 1-2", "WRONG"),
        ("loop", "narrowed to subgraph 2 nodes 2-3", "subgraph 2 nodes 2-3", "WRONG"),
        ("dense_rank7", "the first bad node is 0, FULLY_CONNECTED: error", "node 0", "RAISED"),
    ],
)
def test_the_script_shows_the_fault_and_its_place(cli, shared, tmp_path, name, said, place, word):
    model = shared / f"inputs/{name}.tflite"
    run = cli("model", model, "--backend", "XNNPACK", "--save-failures", "out")
    assert (run.status, said in run.out, "known fault: " in run.out) == (1, True, True)
    if word == "WRONG":  # With their tensors as outputs, the two nodes are right.
        assert "the error starts" not in run.out
        assert run.out.count("no single node") <= run.out.count("actual") == 1
    [folder] = (tmp_path / "out").iterdir()
    shown = reproduce(folder)
    first, control, *_, last = shown.stdout.splitlines()
    assert (shown.returncode, first.partition(":")[0], last) == (1, place, word)
    assert control == "plain TFLite, as a control: right"
    text = (folder / "ISSUE.md").read_text()
    assert (place in text, "known fault" in text) == (True, True)
    assert [file.name for file in folder.iterdir() if name.encode() in file.read_bytes()] == []
