"""What a vendor gets for real faults of Arm NN 23.08, and the causes that lie in a model."""

import pytest

import delegate
from delegate.results.findings import known_faults
from delegate.sources.generated import sweep
from tests.sources.model import nets

pytestmark = pytest.mark.armnn


def shown_alone(folder):
    """What the script prints, once it is seen to blame the delegate and not the control."""
    shown = nets.reproduce(folder)
    assert (shown.returncode, shown.stdout.split()[-1]) == (1, "WRONG")
    assert "plain TFLite, as a control: right" in shown.stdout
    return shown.stdout


@pytest.mark.parametrize("model", ["inputs/lstm", "models/trained_lstm"])
def test_a_lost_state_shows_at_the_second_invoke(cli, shared, tmp_path, model):
    run = cli("model", shared / f"{model}.tflite", "--backend", "CpuRef", "--save-failures", "out")
    assert (run.status, "right at first; on invoke 2" in run.out) == (1, True)
    assert "known fault: An LSTM starts from zero state at every invoke" in run.out
    [folder] = (tmp_path / "out").iterdir()
    assert "invoke 1: output 0 is right\n  invoke 2: output 0 differs" in shown_alone(folder)


def test_sparse_weights_get_an_issue_that_is_ready_to_paste(cli, tmp_path):
    model = nets.quantised_dense(sparse=True).save(tmp_path / "secret.tflite")
    run = cli("model", model, "--backend", "CpuRef", "--save-failures", "out", report=True)
    assert (run.status, run.verdicts()) == (1, {"wrong": 2})
    [folder] = (tmp_path / "out").iterdir()
    shown_alone(folder)
    text = (folder / "ISSUE.md").read_text()
    assert text.startswith("# FULLY_CONNECTED gives a wrong answer on CpuRef\n")
    assert f"known fault: `{run.results[0]['known']}`" in text
    assert "- Arm NN: `23.08` (`libarmnn.so.33" in text
    assert "python reproduce.py /path/to/libarmnnDelegate.so" in text
    assert "secret" not in text


@pytest.mark.accelerated
def test_a_lookup_is_wrong_at_the_edge_of_a_partition_and_right_inside(cli, shared, tmp_path):
    models = [shared / f"inputs/{name}.tflite" for name in ("lookup", "lookup_inside")]
    run = cli("model", *models, "--backend", "CpuAcc", "--save-failures", "out", report=True)
    assert (run.status, run.verdicts(suite="lookup")["wrong"]) == (1, 2)
    assert set(run.verdicts(suite="lookup_inside")) == {"pass"}
    # Software OpenCL aborts at exit, which is a warning too.
    [warning] = [w for w in run.report["environment"]["warnings"] if "SIGABRT at exit" not in w]
    assert warning.startswith("latent fault on CpuAcc at node 1 GATHER_ND of lookup_inside")
    [folder] = (tmp_path / "out").iterdir()
    shown_alone(folder)
    text = (folder / "ISSUE.md").read_text()
    assert "known fault: `GATHER_ND gives zeros" in text
    assert "- Compute Library: `v24.11`" in text


def test_the_node_that_computes_a_shape_is_named(cli, tmp_path):
    model = nets.computed_shape().save(tmp_path / "m.tflite")
    run = cli("model", model, "--backend", "CpuRef", report=True)
    tile, whole = run.results[1], run.results[-1]
    assert (run.status, tile["verdict"], whole["verdict"]) == (1, "error", "error")
    for result in (tile, whole):
        assert "node 0 (ABS) computes the shape of its output at run time" in result["detail"]


def test_a_broken_bias_scale_is_said_first(cli, tmp_path):
    model = nets.quantised_dense(bias_scale=0.02).save(tmp_path / "m.tflite")
    run = cli("model", model, "--backend", "CpuRef", report=True)
    assert run.out.startswith(
        "the model breaks TFLite's quantisation rules: "
        "at node 0, the bias has scale 0.02, and not 0.01"
    )
    assert [r.get("known") for r in run.results] == [None, None]


@pytest.mark.x86  # They were seen there.
def test_each_known_fault_of_cpuref_is_recognised_in_its_own_example():
    titles = {f.example: f.title for f in known_faults.table() if "CpuRef" in f.backends}
    # It spoils the heap, and with it other cases.
    del titles["sweep/UNIDIRECTIONAL_SEQUENCE_LSTM/layer=speech/type=qint8"]
    ids = [name for name in titles if name.startswith("sweep/")]
    results = delegate.run([sweep.job_for(name).recipe() for name in ids], backends="CpuRef")
    assert [result.known for result in results] == [titles[name] for name in ids]
