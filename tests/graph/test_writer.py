import subprocess
import sys

import numpy as np
import pytest
import tflite
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from delegate import Case, InputError, Quantisation, Tensor, build_model, load_cases
from delegate.case import TYPE_NAMES
from delegate.graph import writer
from delegate.graph.from_case import graph_of
from delegate.sources.generated import sweep
from tests.support import ROOT

SHAPES = array_shapes(min_dims=0, max_dims=6, min_side=0, max_side=3)
TENSORS = st.builds(
    Tensor,
    arrays(st.sampled_from(list(TYPE_NAMES)), SHAPES),
    st.none()
    | st.builds(Quantisation, st.sampled_from([0.5, 3.0]), st.integers(-128, 127), st.just(0)),
    constant=st.booleans(),
)


@given(st.lists(TENSORS, min_size=1, max_size=4), TENSORS)
def test_the_published_bindings_read_back_what_was_built(inputs, output):
    content = writer.write(graph_of(Case("TILE", inputs, [output]), options_table=None, version=3))
    model = tflite.Model.GetRootAs(content)
    graph = model.Subgraphs(0)
    assert model.OperatorCodes(0).BuiltinCode() == tflite.BuiltinOperator.TILE
    assert model.OperatorCodes(0).Version() == 3
    fed = [index for index, tensor in enumerate(inputs) if not tensor.constant]
    assert graph.InputsAsNumpy().tolist() == fed
    for index, tensor in enumerate([*inputs, output]):
        stored = graph.Tensors(index)
        assert tuple(stored.ShapeAsNumpy()) == tensor.data.shape
        assert stored.Type() == getattr(tflite.TensorType, tensor.data.dtype.name.upper())
        found = stored.Quantization()
        assert (found and (found.Scale(0), found.ZeroPoint(0), 0)) == tensor.quantisation
        if tensor.constant and tensor is not output and tensor.data.size:
            data = model.Buffers(stored.Buffer()).DataAsNumpy()
            assert data.tobytes() == tensor.data.tobytes()
            assert (data.ctypes.data - np.frombuffer(content, np.uint8).ctypes.data) % 16 == 0


def test_a_fused_activation_reaches_the_options_table():
    ones = Tensor(np.ones(2, np.float32))
    case = Case("SUB", [ones, ones], [ones], {"fused_activation_function": "relu6"})
    table = tflite.Model.GetRootAs(build_model(case)).Subgraphs(0).Operators(0).BuiltinOptions()
    options = tflite.SubOptions()
    options.Init(table.Bytes, table.Pos)
    assert options.FusedActivationFunction() == tflite.ActivationFunctionType.RELU6


@pytest.mark.parametrize(
    ("case_id", "version"),
    [
        ("ADD", 1),
        ("ADD/type=qint8", 2),
        ("ADD/type=qint16", 3),
        ("ADD/type=int64", 4),
        ("ADD/type=float16", 6),
        ("SUB/type=qint8", 2),
        ("SUB/broadcast=vector/rank=5", 3),
        ("SUB/type=qint16", 5),
        ("TILE/type=quint8", 1),
        ("TILE/type=qint8", 3),
        ("GATHER_ND/type=qint16", 3),
        ("GATHER_ND/type=bool", 5),
    ],
)
def test_the_version_is_the_converters(case_id, version):
    model = tflite.Model.GetRootAs(build_model(sweep.job_for(f"sweep/{case_id}").recipe()))
    assert model.OperatorCodes(0).Version() == version


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colour": 1}, "unknown attribute 'colour'"),
        ({"fused_activation_function": "SWISH"}, "SWISH"),
        ({"pot_scale_int16": "perhaps"}, "cannot be 'perhaps'"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    ones = Tensor(np.ones(2, np.float32))
    with pytest.raises(InputError, match=message):
        build_model(Case("ADD", [ones, ones], [ones], options))


def test_another_process_builds_the_same_bytes_in_another_order_with_no_runtime():
    script = (
        "import sys\n"
        "sys.modules.update(ai_edge_litert=None, tflite_runtime=None, tensorflow=None)\n"
        "import delegate\n"
        "for case in reversed(delegate.load_cases()): print(delegate.build_model(case).hex())"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split()[::-1] == [build_model(case).hex() for case in load_cases()]
