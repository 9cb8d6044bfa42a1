"""Operands that are not one plain tensor each: packed, shared, omitted and intermediate ones."""

from dataclasses import replace

import numpy as np
import pytest

import delegate
from delegate.case import Case, Quantisation, Tensor
from delegate.engine.make import make
from delegate.engine.shrink import shrink_case
from delegate.errors import InvalidCase
from delegate.graph import writer
from delegate.sources.cases import case_file, case_writer
from delegate.sources.generated import sweep

FORMS = [
    "FULLY_CONNECTED/weights=float16",
    "FULLY_CONNECTED/weights=sparse",
    "FULLY_CONNECTED/depth=16/weights=sparse",
    "FULLY_CONNECTED/type=qint8/weights=sparse",
    "FULLY_CONNECTED/type=qint8/weights=int4",
    "FULLY_CONNECTED/bias=absent",
    "BATCH_MATMUL/invokes=2/operands=same",
    "LSTM/cifg=true/invokes=2/type=qint8",
]
VALUES = np.float32([[0, 1.5, 0, 0], [0, 0, 0, 0], [-2, 0, 0, 3]])


def swept(form):
    return sweep.job_for(f"sweep/{form}").recipe()


def added(second, first=None):
    first = first or Tensor(np.ones_like(second.data), second.quantisation)
    return Case("ADD", [first, second], [replace(first, data=first.data + second.data)])


@pytest.mark.parametrize("form", FORMS)
def test_a_case_file_reads_back_as_the_same_model(tmp_path, form):
    case = swept(form)
    (tmp_path / "case.jsonc").write_text(case_writer.render(case))
    [job] = case_file.jobs(tmp_path / "case.jsonc", "case", ())
    assert writer.write(job.test().graph) == writer.write(make(case).graph)
    assert not job.test().remark


def test_tflite_unpacks_constants_to_their_values():
    cases = [
        added(Tensor(values, constant=True, storage=storage))
        for storage in ("sparse", "float16")
        for values in (VALUES, VALUES.T, VALUES.reshape(1, 3, 2, 2), VALUES.reshape(3, 1, 1, 4))
    ]
    assert [[node.operator for node in make(case).graph.nodes] for case in cases[::4]] == [
        ["DENSIFY", "ADD"],
        ["DEQUANTIZE", "ADD"],
    ]
    assert {result.verdict for result in delegate.run(cases, backends="builtin")} == {"pass"}


def test_int4_holds_two_values_in_a_byte():
    weights = Tensor(np.int8([1, -2, -8]), Quantisation(1.0), constant=True, storage="int4")
    assert make(added(weights)).graph.tensors[1].raw().tolist() == [0xE1, 0x08]


def test_one_object_twice_is_two_tensors_unless_it_says_so():
    tensor = Tensor(VALUES)
    assert make(added(tensor, tensor)).graph.nodes[0].inputs == (0, 1)
    graph = make(added(replace(tensor, same_as=0), tensor)).graph
    assert (graph.nodes[0].inputs, graph.inputs) == ((0, 0), [0])


@pytest.mark.parametrize(
    ("tensor", "problem"),
    [
        (Tensor(VALUES, storage="sparse"), "only a constant"),
        (Tensor(VALUES, constant=True, storage="int4"), "only qint8"),
        (Tensor(np.int8([8]), Quantisation(1.0), constant=True, storage="int4"), "range of int4"),
        (Tensor(np.float32([0.1]), constant=True, storage="float16"), "no float16"),
        (Tensor(VALUES, same_as=0), "not the same as"),
        (Tensor(VALUES, same_as=1), "not the same as"),
    ],
)
def test_what_no_model_can_hold_is_an_invalid_case(tensor, problem):
    with pytest.raises(InvalidCase, match=problem):
        make(added(tensor))


def test_a_variable_starts_at_zero_whatever_its_data():
    case = swept("LSTM")
    inputs = [replace(t, data=t.data + 1) if t and t.variable else t for t in case.inputs]
    [result] = delegate.run([replace(case, inputs=inputs)], backends="builtin")
    assert (result.verdict, result.detail) == ("pass", "")


def test_shrinking_keeps_omitted_operands_in_their_places_and_the_state_at_zero():
    case = swept("LSTM/cifg=true")
    for draft in shrink_case.drafts(case):
        assert (len(draft.inputs), draft.inputs[1]) == (24, None)
        assert not draft.inputs[18].data.any()


def test_shrinking_keeps_a_shared_operand_the_same():
    drafts = list(shrink_case.drafts(swept("BATCH_MATMUL/operands=same")))
    shared = [draft.inputs for draft in drafts if draft.inputs[1].same_as == 0]
    assert len(shared) == len(drafts) - 1
    assert all(np.array_equal(first.data, second.data) for first, second in shared)
