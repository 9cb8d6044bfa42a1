import re
import subprocess
import sys

import numpy as np
import pytest

import delegate
from delegate import Case, InputError, Quantisation, Tensor, Verdict
from tests.support import ROOT


def test_the_public_names():
    assert [getattr(delegate, name).__name__ for name in delegate.__all__] == [
        *("Case", "InputError", "Quantisation", "Result", "Tensor", "Verdict"),
        *("build_model", "check_model", "load_cases", "run"),
    ]


def test_define_run_and_read():
    def quantised(*values):
        return Tensor(np.array(values, np.int8), Quantisation(0.5, -3))

    cases = [
        Case("add", [quantised(1, 120), quantised(2, 120)], [quantised(6, 127)], name="right"),
        Case("ADD", [quantised(1, 120), quantised(2, 120)], [quantised(3, 127)], name="wrong"),
        Case("ADD", [quantised(1)], [quantised(1)], name="invalid"),
        Case("ADD", [Tensor(["a"]), Tensor(["b"])], [Tensor(["ab"])], name="text"),
    ]
    results = delegate.run(cases, backends="BUILTIN", workers=2)
    assert [result.verdict for result in results] == ["pass", "wrong", "unsupported", "unsupported"]
    assert results[1].verdict is Verdict.WRONG
    assert (results[1].id, results[1].difference.actual) == ("add/wrong", "6")


def test_no_runtime_is_imported_into_the_callers_process():
    script = (
        "import sys, delegate\n"
        "assert 'numpy' not in sys.modules\n"
        "assert len(delegate.run(delegate.load_cases()[:30], backends='builtin')) == 30\n"
        "assert not {'ai_edge_litert', 'tflite_runtime', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    "arguments", [{"backends": ["Npu"]}, {"runtime": "onnx"}, {"workers": 0}, {"timeout": 0}]
)
def test_bad_arguments_raise_the_one_error(arguments):
    with pytest.raises(InputError):
        delegate.run([], **arguments)


def test_the_manuals_example_prints_what_it_says(capsys):
    page = (ROOT / "docs/reference/python-api.md").read_text()
    code, output = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", page, re.DOTALL).groups()
    exec(code, {})
    assert capsys.readouterr().out == output
