"""What someone who writes a first case by hand meets."""

import re
import tracemalloc

import pytest

import delegate
from delegate import InputError, limits, load_cases
from tests.support import ROOT, addition, entry, write_cases

IMAGE, ONE = entry([[[[1], [2]], [[3], [4]]]]), entry([[[[2]]]], constant=True)
CONVOLUTION = [IMAGE, ONE, entry([1], constant=True)]
STRIDES = {"stride_w": 1, "stride_h": 1}
PAIR, QUANTISED = entry([1, 2]), entry([1, 2], "int8", quantisation={"scale": 0.5})


def tflite(operator, inputs, outputs=None, **attributes):
    case = {"inputs": inputs} | ({} if outputs is None else {"outputs": outputs})
    listed = [{"name": name, "data": value} for name, value in attributes.items()]
    opset = {"domain": "tflite"}
    return {"operator": operator, "opset": opset, "attributes": listed, "cases": [case]}


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        (
            tflite("CONV_2D", CONVOLUTION, stride_width=1),
            "unknown attribute 'stride_width' (did you mean 'stride_w'?); CONV_2D has ",
        ),
        (tflite("CONV_2D", CONVOLUTION, strideHeight=1), "(did you mean 'stride_h'?)"),
        (tflite("CONV_2D", CONVOLUTION, padding="SANE"), "'SANE' (did you mean 'SAME'?)"),
        (tflite("CUMSUM", [PAIR], [PAIR], reversed=True), "(did you mean 'reverse'?)"),
        (tflite("TANH", [PAIR], alpha=1), "unknown attribute 'alpha'; TANH has none"),
        (tflite("ADD", []) | {"optionsTable": "AddOption"}, "(did you mean 'AddOptions'?)"),
        ({"operator": "ADD", "case": []}, "[0].case is an unknown key (did you mean 'cases'?)"),
        ({"operator": "ADD", "cases": [{"inputs": [], "output": []}]}, "did you mean 'outputs'"),
        ({"operator": "Conv", "cases": [{"inputs": []}]}, "outputs is missing; to have them"),
        (tflite("CAST", [PAIR]), "outputs is missing; this case needs the type"),
        (tflite("ADD", [QUANTISED, QUANTISED]), "and any quantisation"),
        (tflite("COS", [PAIR], [{"type": "float32"}]), "outputs[0]: dims is missing"),
        (tflite("ADD", [{"type": "float32", "dims": [1]}]), "inputs[0].data is missing"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_slip_is_bad_input_that_says_how_to_mend_it(tmp_path, suite, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_cases(write_cases(tmp_path / "cases.json", suite))


def test_cases_without_values_are_held_to_a_reference_and_say_so(tmp_path, faulty_library):
    wide = {"type": "int8", "quantisation": {"scale": 1}}
    path = write_cases(
        tmp_path / "cases.json",
        tflite("CONV_2D", CONVOLUTION, padding="valid", **STRIDES),
        {"operator": "Add", "cases": [{"inputs": [PAIR | {"second": [3, 4]}, PAIR]}]},
        tflite("ADD", [QUANTISED, QUANTISED], [wide]),
        tflite("CUMSUM", [PAIR, entry(0, "int32")], [{"type": "float32", "dims": [2]}], reverse=1),
        tflite("CUMSUM", [PAIR, entry(0, "int32")], [entry([3, 2])], reverse=True),
    )
    results = delegate.run(
        load_cases(path),
        backends=["builtin", "external"],
        delegate=faulty_library,
        delegate_options={"fault": "wrong_value"},
    )
    assert [result.verdict for result in results] == ["pass"] * 5 + ["wrong"] * 5
    sources = ["the NumPy reference"] * 3 + ["TFLite's reference kernel", ""]
    assert [result.detail.partition("are those of ")[2] for result in results] == sources * 2
    assert [float(result.difference.expected) for result in results[5:]] == [9, 4, 2, 2, 2]


def test_the_manuals_case_without_values_runs(cli, tmp_path):
    section = (ROOT / "docs/how-to/write-a-case.md").read_text()
    (tmp_path / "a.jsonc").write_text(re.search(r"```jsonc\n(.*?)```", section, re.DOTALL)[1])
    run = cli("a.jsonc", "--backend", "builtin", report=True)
    assert (run.status, run.verdicts()) == (0, {"pass": 1})
    assert run.results[0]["detail"] in section


@pytest.mark.parametrize("cases", [[{}] * 100_000, [{"inputs": [{}] * 100_000}]], ids=["a", "b"])
def test_a_file_full_of_errors_costs_no_more_than_its_first(tmp_path, cases):
    path = write_cases(tmp_path / "cases.json", {"operator": "Add", "cases": cases})
    load_cases(write_cases(tmp_path / "warm.json", addition()))
    tracemalloc.start()
    with pytest.raises(InputError, match=r"\[0\].cases\[0\].inputs.* is missing"):
        load_cases(path)
    peak = tracemalloc.get_traced_memory()[1] - limits.FILE_BYTES  # Reserved, and never touched.
    tracemalloc.stop()
    assert peak < 10 * limits.MIB


def test_a_file_that_would_not_fit_a_small_board_is_refused_unparsed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MEMORY", 600 * limits.MIB)
    (tmp_path / "a.json").write_text("[" + "{}," * 4_000_000)
    with pytest.raises(
        InputError, match="MiB of memory, over this machine's limit of 600 MiB; split it"
    ):
        load_cases(tmp_path / "a.json")
