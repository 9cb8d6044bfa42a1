"""Collecting cases as items, and running them in workers that outlive an item."""

import contextlib
import dataclasses
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, NoReturn

import pytest

from delegate.backends.environment import Environment
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job
from delegate.engine.run.runner import Runner
from delegate.engine.run.start import fork_server
from delegate.errors import InputError
from delegate.pytest_support.models import ModelJobs
from delegate.pytest_support.order import NAME, Order, as_usage_error, printed
from delegate.reports import json_report, terminal
from delegate.reports.text import printable
from delegate.results.record import fails
from delegate.results.result import FAILURES, Result, Verdict
from delegate.sources.naming import slug


class Node:
    """A pytest plugin. It calls `get_order` during collection, where errors reach the user."""

    def __init__(self, config: pytest.Config, get_order: Callable[[], Order]) -> None:
        self._config = config
        self._get_order = get_order
        self._output: dict[str, Any] = getattr(config, "workeroutput", {}).setdefault(NAME, {})
        self._resources = contextlib.ExitStack()
        self._backends: dict[str, BackendRunner] = {}
        self.environment: Environment | None = None
        # As JSON: the results of backends that failed when they were destroyed.
        self.endings: list[str] = []
        config.add_cleanup(self._resources.close)
        # Otherwise pytest would also search the current folder, which on a board is anything.
        if config.args_source is not pytest.Config.ArgsSource.ARGS:
            config.args = []

    @contextlib.contextmanager
    def _telling_the_controller(self) -> Iterator[None]:
        try:
            with as_usage_error():
                yield
        except pytest.UsageError as error:
            self._output["error"] = str(error)
            raise

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            with self._telling_the_controller():
                self.order = self._get_order()
            report.result += [
                BackendCases.from_parent(collector, name=name, nodeid=f"{NAME}::{name}", node=self)
                for name in self.order.jobs
            ]
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        """Load what the selection needs, before pytest-xdist hears that this node is ready."""
        yield
        names = {item.backend for item in items if isinstance(item, CaseItem)}
        if not names or self._config.option.collectonly:
            return
        with self._telling_the_controller():
            choice = self.order.choice()
            server = fork_server(self.order.runtime)
            self._runner = self._resources.enter_context(
                Runner(server, choice, workers=1, timeout=self.order.timeout)
            )
            self._runner.load(names)
        self.environment = self._runner.environment
        self._models = ModelJobs(self.order.models, self._runner, self._resources)
        self._backends = {name: self._runner.on(name) for name in self.environment.backends}

    def judge(self, backend: str, job: Job) -> Result:
        if backend not in self._backends:
            return self._runner.skipped(backend, job)
        job = self._models.runnable(job)
        return self._runner.annotated(job, *self._backends[backend].judge([job]))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """The controller gets the whole result, and pytest-xdist carries it there."""
        report = yield
        if isinstance(item, CaseItem) and report.when == "call":
            vars(report)[NAME], item.result = item.result, ""
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        with self._resources:
            # An orderly exit shows whether the delegate crashes then. Ctrl-C does not wait for it.
            if exitstatus != pytest.ExitCode.INTERRUPTED:
                for runner in self._backends.values():
                    runner.close()
                endings = self._runner.endings() if self.environment else ()
                self.endings = self._output["endings"] = list(map(json_report.encode, endings))
        if self.environment:
            self._output["environment"] = dataclasses.asdict(self.environment)


class BackendCases(pytest.Collector):
    def __init__(self, *, node: Node, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._node = node

    def collect(self) -> Iterator[pytest.Item]:
        for job in self._node.order.jobs[self.name]:
            yield CaseItem.from_parent(
                self, name=job.id, node=self._node, backend=self.name, job=job
            )


class CaseItem(pytest.Item):
    def __init__(self, *, node: Node, backend: str, job: Job, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.backend = backend
        self._node = node
        self._job = job
        # As JSON, until it is reported.
        self.result = ""
        self.extra_keyword_matches |= {job.operator, job.suite, job.name}
        if job.origin[:1] == ("model",) and self.config.pluginmanager.hasplugin("xdist"):
            # With --dist=loadgroup, one board then checks the whole of a model.
            self.add_marker(pytest.mark.xdist_group(slug(job.suite)))

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.config.rootpath / NAME, None, f"{self.backend}::{self.name}"

    def runtest(self) -> None:
        try:
            result = self._node.judge(self.backend, self._job)
        except InputError as error:  # The backend has stopped loading.
            _fail(printable(str(error), keep="\n"))
        environment = self._node.environment
        properties = {
            "id": result.id,
            "backend": result.backend,
            "verdict": str(result.verdict),
            "operator": result.operator,
            "lowerings": "; ".join(result.lowerings),
            "emulated": ", ".join(environment.emulated) if environment else "",
        }
        self.user_properties += [(k, printable(v)) for k, v in properties.items() if v]
        self.result = json_report.encode(result)
        self._conclude(result)

    def _conclude(self, result: Result) -> None:
        order, verdict = self._node.order, result.verdict
        reason = printable(f"{verdict}: {result.detail}")
        if not order.counts(result):
            pytest.skip(reason)
        if order.baseline:
            if (expected := order.baseline.expected(result)) is not verdict:
                news = "unexpected pass" if verdict is Verdict.PASS else verdict
                _fail(f"{news}, where the baseline has {expected}\n{_evidence(result)}")
            if verdict in FAILURES:
                pytest.xfail(f"as in the baseline: {reason}")
        elif fails(result, order.require_delegation):
            _fail(f"{verdict}\n{_evidence(result)}")
        if verdict is not Verdict.PASS:
            pytest.skip(reason)


def _evidence(result: Result) -> str:
    command = f"\n  $ {printable(result.command)}" if result.command else ""
    return printed(lambda: terminal.evidence(result)) + command


def _fail(message: str) -> NoReturn:
    raise pytest.fail.Exception(message.rstrip(), pytrace=False) from None
