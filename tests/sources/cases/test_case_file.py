import json
import re

import numpy as np
import pytest

from delegate import InputError, build_model, limits, load_cases
from delegate.sources.cases import case_writer
from delegate.sources.generated import sweep
from tests.support import addition, entry, suite, write_cases

PAIR = entry([1, 2])


@pytest.fixture
def load(tmp_path):
    return lambda *suites: load_cases(write_cases(tmp_path / "cases.json", *suites))


def with_input(**changes):
    return json.dumps([suite("Add", [PAIR | changes, PAIR], [PAIR])])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"name": "a"\n"operator"}]', "line 3, column 1: broken JSON"),
        ("", "broken JSON"),
        ("{}", "not a case file"),
        ("[]", "no cases"),
        ("[1]", "[0] should be an object"),
        ('[{"operator": "Add"}]', "[0].cases is missing"),
        ("[" * 10_000, "nested deeper than the limit"),
        (with_input(dims=[3]), "[0].cases[0].inputs[0]: 2 values do not fill dims [3]"),
        (with_input(dims=[-2]), "inputs[0].dims[0] should be greater than or equal to 0"),
        (with_input(dims=[2] + [1] * 40), "rank 41 is over the limit"),
        (with_input(dims=[0, 2**40], data=[]), "over the limit of 256 MiB"),
        (with_input(dims=None), "dims is missing"),
        (with_input(type="float33"), "inputs[0]: unknown type 'float33'"),
        (with_input(data=[1, "two"]), "data[1] is 'two', which is no float32"),
        (with_input(data=[[1], [2]]), "data[0] is [1]"),
        (with_input(data=[1, 2.5], type="int32"), "data[1] is 2.5, which is no int32"),
        (
            with_input(constnat=True),
            "inputs[0].constnat is an unknown key (did you mean 'constant'?)",
        ),
        (with_input(shape=[2]), "did you mean 'dims'?"),
        (with_input(Type="int32"), "'type' is given twice"),
        ("[]".encode("utf-16"), "save the file as UTF-8"),
    ],
    ids=lambda value: str(value)[:24].strip(),
)
def test_bad_input_names_the_file_the_place_and_the_cause(tmp_path, content, message):
    path = tmp_path / "bad.json"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError) as raised:
        load_cases(path)
    assert str(path) in str(raised.value)
    assert message in str(raised.value)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(limits.FILE_BYTES * 100)
    with pytest.raises(InputError, match="larger than the limit"):
        load_cases(tmp_path / "huge.json")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: '// a "quoted" remark\n/* more */' + text.replace("]\n", "],\n", 1),
        str.upper,
        str.lower,
    ],
    ids=["bom", "crlf", "comments", "upper", "lower"],
)
def test_a_file_saved_another_way_gives_the_same_cases(tmp_path, resave):
    batched = [entry([[1, 2], [3, 4]], "uint32"), entry([[-1], [0]], "int64")]
    text = json.dumps(
        [
            addition(),
            suite("Tile", [PAIR, entry([2], "int64")], [entry([1, 2, 1, 2])]),
            suite(
                "GatherND",
                batched,
                [entry([2, 3], "uint32")],
                attributes=[{"name": "batch_dims", "data": 1, "type": "int"}],
            ),
        ],
        indent=1,
    )
    (tmp_path / "ops.jsonc").write_text(text)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/OPS.TXT").write_bytes(resave(text).encode())
    clean, resaved = (
        [(case.id, case.lowerings, build_model(case)) for case in load_cases(path)]
        for path in (tmp_path / "ops.jsonc", tmp_path / "other")
    )
    assert resaved == clean
    assert len(clean[2][1]) == 4


def test_values_are_read_as_javascripts_typed_arrays_read_them(load):
    inputs = [entry([True, "NaN"]), entry([257, -1], "uint8")]
    [case] = load(suite("ADD", inputs, [PAIR], opset={"domain": "tflite"}))
    np.testing.assert_array_equal(case.inputs[0].data, [1, np.nan])
    assert case.inputs[1].data.tolist() == [1, 255]


def test_repeated_and_awkward_names_get_distinct_plain_ids(load):
    names = ["T[2,4] x", "T[2,4] x", "t 2 4 x", "", "../\x1b'\"#", "é" * 300, "é" * 301]
    ids = [case.id for case in load(*(addition(name=name) for name in names))]
    assert ids[:2] == ["cases/add_suite/t_2_4_x", "cases/add_suite/t_2_4_x.2"]
    assert len(set(ids)) == len(names)
    assert all(re.fullmatch(r"[\w./]{1,120}", id) for id in ids)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"operator": "Frobnicate"}, "unknown operator 'Frobnicate'"),
        ({"operator": "FROB", "opset": {"domain": "tflite"}}, "TFLite has no operator 'FROB'"),
        ({"opset": {"domain": "com.example", "version": 1}}, "unknown operator 'com.example.Add'"),
        ({"attributes": [{"name": "axis", "data": 1}]}, "unknown attribute 'axis'"),
    ],
)
def test_what_is_unknown_is_unsupported_and_never_ignored(load, changes, reason):
    [case] = load(addition() | changes)
    with pytest.raises(InputError, match=reason):
        build_model(case)


def test_a_typo_in_the_expected_values_is_wrong_and_says_whose(cli, tmp_path):
    path = write_cases(
        tmp_path / "typos.json",
        suite("Add", [PAIR, PAIR], [entry([2, 5])]),
        suite("Add", [PAIR, PAIR], [entry([[2, 4]])]),
    )
    run = cli(path, "--backend", "builtin,XNNPACK", report=True)
    assert run.verdicts() == {"wrong": 4}
    assert all("disagree with the reference" in result["detail"] for result in run.results)


def test_values_written_to_four_decimals_loosen_nothing(cli, faulty, tmp_path):
    thirds = [entry([1 / 3, 0.01]), entry([0, 0])]
    path = write_cases(
        tmp_path / "rounded.json",
        *(suite("Add", thirds, [entry([third, 0.01])]) for third in (0.3333, 0.3334, 0.33)),
    )
    run = cli(path, "--backend", "builtin", *faulty("drift"), report=True)
    assert [result["verdict"] for result in run.results] == ["pass"] + ["wrong"] * 5
    assert "written to 4 decimals" in run.results[0]["detail"]


def test_every_kind_of_case_can_be_saved_and_read_back(tmp_path):
    operators = sweep.operators_named([])
    jobs = sweep.quick_jobs(operators)
    cases = [job.recipe() for job in jobs if "128" not in job.id and "layer=" not in job.id][::3]
    suites = [json.loads(case_writer.render(case))[0] for case in cases]
    loaded = load_cases(write_cases(tmp_path / "saved.json", *suites))
    for case, again in zip(cases, loaded, strict=True):
        assert build_model(again) == build_model(case), case.id
        tensors = zip(
            (*case.operands, *case.outputs), (*again.operands, *again.outputs), strict=True
        )
        for tensor, read in tensors:
            np.testing.assert_array_equal(read.data, tensor.data, case.id)
            np.testing.assert_array_equal(read.second, tensor.second, case.id)
