"""Judging the run as a whole, by the command line's rules, from the items' reports."""

import functools
import json
from pathlib import Path
from typing import Any

import pytest

from delegate.backends.environment import Environment
from delegate.errors import ExitCode
from delegate.pytest_support import order
from delegate.pytest_support.node import Node
from delegate.pytest_support.order import NAME, as_usage_error, printed
from delegate.reports import publish, terminal
from delegate.reports.outputs import Outputs
from delegate.results.stored.saved import result_from
from delegate.sources.model.models import outlines

_FINISHED = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


def start(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        packed = config.workerinput[NAME]
        config.pluginmanager.register(Node(config, lambda: order.unpack(*packed)))
        return
    with as_usage_error():
        controller = Controller(config)
    config.pluginmanager.register(controller)
    config.pluginmanager.register(controller.own_node)


class Controller:
    """A pytest plugin. It loads no runtime and no delegate."""

    def __init__(self, config: pytest.Config) -> None:
        flags = config.option
        self._outputs = Outputs(
            baseline=_path(flags.delegate_baseline),
            write_baseline=_path(flags.delegate_write_baseline),
            require_delegation=flags.require_delegation,
        )
        self._record = publish.new_record(Environment(), self._outputs)
        config.add_cleanup(self._record.close)
        self._order = order.from_flags(config, self._record.baseline)
        listed = [job for model in self._order.models for job in model.listed_jobs()]
        self._record.note_models(outlines(listed))
        # Under pytest-xdist this one collects nothing, and so starts nothing.
        self.own_node = Node(config, lambda: self._order)
        self._environments: list[Environment] = []
        self._endings: list[str] = []
        self._reported: set[str] = set()
        self._summary = ""

    @functools.cached_property
    def _packed(self) -> tuple[str, bytes, list[bytes]]:
        return order.pack(self._order)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[NAME] = self._packed

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {}).pop(NAME, {})
        if "error" in output:
            where = f" (on {node.gateway.spec.ssh})" if node.gateway.spec.ssh else ""
            raise pytest.UsageError(output["error"] + where)
        self._endings += output.get("endings", [])
        if "environment" in output:
            self._environments.append(Environment(**output["environment"]))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.nodeid.startswith(f"{NAME}::"):
            return
        if stored := vars(report).get(NAME):
            self._reported.add(report.nodeid)
            if self._order.counts(result := result_from(json.loads(stored), report.nodeid)):
                self._record.add(result)
        elif report.failed:  # A backend stopped loading or a node went down: a gap in the results.
            self._record.environment.interrupted = True

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self.own_node.environment:
            self._environments.append(self.own_node.environment)
        if not self._reported:
            return
        endings = (result_from(json.loads(e), NAME) for e in self._endings + self.own_node.endings)
        for result in {each.backend: each for each in endings}.values():
            self._record.add(result)
            self._record.environment.warn(f"{result.backend}: {result.detail}")
        merged = self._record.environment
        for environment in self._environments:
            merged.named, merged.delegate = environment.named, environment.delegate
            merged.of_named_delegate = environment.of_named_delegate
            merged.absent |= environment.absent
            for warning in environment.warnings:
                merged.warn(warning)
        is_cut_short = bool(session.shouldfail or session.shouldstop)
        merged.interrupted |= is_cut_short or exitstatus not in _FINISHED
        self._summary = printed(lambda: self._conclude(session))

    def _conclude(self, session: pytest.Session) -> None:
        machines = (printed(functools.partial(terminal.environment, e)) for e in self._environments)
        for machine in dict.fromkeys(machines):
            print(machine)
        publish.write_files(self._record, self._outputs)
        whole_run = len(self._reported) == sum(map(len, self._order.jobs.values()))
        status = publish.conclude(self._record, whole_run=whole_run)
        if status is ExitCode.BAD_INPUT:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        elif status is ExitCode.FAILED and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section(NAME)
            terminalreporter.write_line(self._summary)


def _path(text: str | None) -> Path | None:
    """Absolute, since a test may change folder before the run ends."""
    return Path(text).absolute() if text else None
