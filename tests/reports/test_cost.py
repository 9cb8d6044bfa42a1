"""What reports cost a run."""

import contextlib
import tracemalloc

from delegate.backends.environment import Environment
from delegate.reports import html_report, publish
from delegate.reports.outputs import Outputs
from delegate.results import record
from delegate.results.result import Result, Verdict


def test_the_writers_memory_does_not_grow_with_the_results(tmp_path, monkeypatch):
    for module in (record, html_report):
        monkeypatch.setattr(module, "_CHUNK", 20)
    outputs = Outputs(tmp_path / "a.json", tmp_path / "a.xml", tmp_path / "a.html", lava=True)

    def peak(count):
        with (
            contextlib.closing(publish.new_record(Environment(), outputs)) as results,
            (tmp_path / "out").open("w") as out,
            contextlib.redirect_stdout(out),
        ):
            for n in range(count):
                results.add(Result(f"case{n}", "s", "n", "ADD", "CpuAcc", Verdict.FALLBACK, f"{n}"))
            tracemalloc.start()
            try:
                publish.write_files(results, outputs)
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    peak(1)  # Imports the writers.
    assert peak(2000) <= 1.25 * peak(200)


def test_a_writer_is_imported_only_when_asked_for(cli):
    arguments = ["--backend", "builtin", "-tc", "ADD_FP32*", "--junit", "a.xml"]
    imported = cli(*arguments, env={"PYTHONVERBOSE": "1"}).err
    assert "import 'delegate.reports.junit'" in imported
    for name in ("html_report", "lava", "json_report", "saved_runs"):
        assert f"import 'delegate.reports.{name}'" not in imported
