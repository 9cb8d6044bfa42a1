import json

import jsonschema
import pyjson5
import pytest

import delegate
from delegate.sources.cases import case_writer
from tests.examples import EXAMPLES
from tests.generated import GENERATED
from tests.support import ROOT, addition, write_cases


def validator(name):
    schema = json.loads((ROOT / f"schema/{name}.schema.json").read_text("utf-8"))
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize("path", GENERATED)
def test_the_committed_file_is_up_to_date(path):
    assert (ROOT / path).read_text("utf-8") == GENERATED[path](), "run python -m tests.generated"


@pytest.mark.parametrize("path", EXAMPLES)
def test_the_example_model_is_up_to_date(path):
    assert (ROOT / path).read_bytes() == EXAMPLES[path](), "run python -m tests.generated"


def test_real_reports_validate(cli, faulty, tmp_path):
    sweep = ["sweep", "--operator", "ADD", "--cases", 4, *faulty("wrong_value")]
    report = cli(*sweep, report=True).report
    (tmp_path / "a.json").write_text(json.dumps(report))
    merged = cli("report", "a.json", "a.json", report=True).report
    assert merged["boards"]
    assert merged["findings"][0]["shrunk"]["difference"]
    schema = validator("report")
    schema.validate(report)
    schema.validate(merged)
    assert not schema.is_valid(report | {"format": 2})
    assert not schema.is_valid(report | {"results": [report["results"][0] | {"verdict": "fine"}]})


def test_saved_cases_validate():
    schema = validator("case-file")
    cases = [case for case in delegate.load_cases() if not case.unsupported]
    assert len(cases) > 30
    for case in cases:
        schema.validate(json.loads(case_writer.render(case)))


def test_other_peoples_case_files_validate(shared):
    schema = validator("case-file")
    paths = sorted((shared / "cases").glob("*/*.json*"))
    assert paths
    for path in paths:
        schema.validate(pyjson5.decode(path.read_text("utf-8-sig")))


def test_the_schema_and_the_reader_agree_on_stray_keys(tmp_path):
    remark, misspelt = addition() | {"_why": "a remark"}, addition() | {"atributes": []}
    assert validator("case-file").is_valid([remark])
    assert delegate.load_cases(write_cases(tmp_path / "a.json", remark))
    assert not validator("case-file").is_valid([misspelt])
    with pytest.raises(delegate.InputError):
        delegate.load_cases(write_cases(tmp_path / "b.json", misspelt))
