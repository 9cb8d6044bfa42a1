"""What a report says of a run besides its results."""

import json

from delegate.results.result import FORMAT
from tests.reports.samples import result, save

ABSENT = dict.fromkeys(["CpuRef", "GpuAcc"], "no library")


def test_absent_backends_take_one_line_and_v_has_the_reason(render, show, tmp_path):
    path = save(tmp_path / "a.json", [result("a")], absent=ABSENT)
    short, long = (render(path, *flags).out for flags in ([], ["-v"]))
    assert ("absent: CpuRef, GpuAcc" in short, "no library" in short) == (True, False)
    assert "CpuRef, GpuAcc: no library" in long
    assert show(path).each(".board")[0].count("no library") == 1


def test_each_emulated_board_is_called_so(render, tmp_path):
    paths = [save(tmp_path / n, [result("a")], board=n, emulated={"cpu": "QEMU"}) for n in "ab"]
    assert render(*paths).out.count("emulated CPU: QEMU") == 2


def test_a_saved_repair_says_which_model_its_results_are_of(render, show, tmp_path):
    repair = {"model": "old.tflite", "output": "new.tflite"}
    report = {"format": FORMAT, "environment": {}, "results": [result("a")], "repair": repair}
    (path := tmp_path / "a.json").write_text(json.dumps(report))
    assert "new.tflite is a copy of old.tflite" in render(path).out
    assert "new.tflite, which is old.tflite with 0 edits" in show(path).each("#repair")[0]
