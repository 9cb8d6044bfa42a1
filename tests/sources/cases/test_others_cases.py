"""Others' cases pass on TFLite's own kernels or are unsupported, and no reference objects."""

import warnings

import numpy as np
import pytest

import delegate
from delegate.results.result import Verdict

# The counts in docs/reference/case-files.md.
ORT_WEB_FLOOR = 273
ONNX_FLOOR = 430


def passes_in(folder):
    results = delegate.run(delegate.load_cases(folder), backends="builtin")
    suspect = {
        result.id: result.detail
        for result in results
        if result.verdict not in (Verdict.PASS, Verdict.UNSUPPORTED)
        or "disagree with the reference" in result.detail
    }
    assert suspect == {}
    return sum(result.verdict is Verdict.PASS for result in results)


def test_onnx_runtime_webs_cases(shared):
    assert passes_in(shared / "cases/ort-web") >= ORT_WEB_FLOOR


@pytest.mark.slow
def test_onnxs_node_tests(tmp_path):
    # Earlier releases ship the folders and have fewer tests.
    onnx = pytest.importorskip("onnx", minversion="1.24")
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = load_model_tests(kind="node")
    for test in tests:
        if len(test.model.graph.node) > 1:
            continue
        (tmp_path / test.name).mkdir()
        onnx.save(test.model, tmp_path / test.name / "model.onnx")
        for number, data_set in enumerate(test.data_sets):
            folder = tmp_path / test.name / f"test_data_set_{number}"
            folder.mkdir()
            for role, values in zip(("input", "output"), data_set, strict=True):
                for index, value in enumerate(values):
                    if isinstance(value, (np.ndarray, np.generic)):
                        value = onnx.numpy_helper.from_array(np.asarray(value))
                    # Sequences and optionals are turned down before their files are looked for.
                    if isinstance(value, onnx.TensorProto):
                        onnx.save_tensor(value, folder / f"{role}_{index}.pb")
    assert passes_in(tmp_path) >= ONNX_FLOOR
