"""A repair from start to end: check, search, prove, write and account for it."""

import contextlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO, cast

from delegate import files
from delegate.backends.spec import BackendSpec
from delegate.check import partitions
from delegate.engine.evidence import placement
from delegate.engine.run.runner import Runner
from delegate.repair.delegate_more import delegate_more
from delegate.repair.proof import Changes, Check, Checker
from delegate.repair.search import Search
from delegate.results.record import Record
from delegate.results.result import Repair, Result, Share, Verdict
from delegate.sources.model.model_file import Model


def repair(
    model: Model, output: Path, runner: Runner, record: Record, *, more: bool = False
) -> None:
    """On the runner's loaded backends. The record gets the account, and the results of the model
    that was written or else of the original."""
    account = record.repair = Repair(str(model.path), problem="the search was cut short")
    with contextlib.ExitStack() as resources:
        scratch = resources.enter_context(files.scratch_file())
        edited = Path(f"/proc/{os.getpid()}/fd/{scratch.fileno()}")  # Workers open it too.
        backends = runner.environment.backends
        checker = Checker(model, runner, backends, resources, edited, output)
        shown = checker.original()
        account.before = _shares(shown, checker)
        try:
            search = Search(checker)
            check, problem = search.run(shown)
            changes: Changes = search.changes
            if problem:
                account.problem, account.uncured = problem, search.account(cured=False)
                return
            edits = search.account(cured=True)
            if more and (found := delegate_more(checker, changes, check))[0]:
                if (extended := checker.prove({**found[0], **changes})).is_clean:
                    changes, check, edits = {**found[0], **changes}, extended, edits + found[1]
                else:
                    record.environment.warn("the rewrites of --delegate-more failed the proof")
            with checker.write(changes)[0].open("rb") as proved, files.replacing(output) as file:
                shutil.copyfileobj(proved, cast(TextIO, file).buffer)
            account.output, account.problem, account.edits = str(output), "", edits
            account.after, account.invokes = _shares(check, checker), checker.new_invokes
            shown = check
        finally:
            _record([*shown.results, *runner.endings()], record)


def _record(results: Sequence[Result], record: Record) -> None:
    for result in results:
        record.add(result)
    record.group_findings()
    for warning in placement.warnings(results):
        record.environment.warn(warning)


def _shares(check: Check, checker: Checker) -> list[Share]:
    offered = {number for number, graph in checker.graphs.items() if not graph.is_pinned}

    def share(whole: Result) -> Share:
        # The node that calls a pinned one stands for it. Nodes that moved out stand for theirs.
        moved = {step.subgraph for step in whole.plan if step.delegated} - set(checker.graphs)
        calls = {check.origins[subgraph, 0] for subgraph in moved}
        plan = [s for s in partitions.joined(whole.plan) if s.subgraph in offered | moved]
        steps = []
        for step in plan:
            origins = [check.origins.get((step.subgraph, node)) for node in step.nodes]
            if count := sum(step.subgraph in moved or each not in calls for each in origins):
                steps.append((count, step.delegated))
        has_run = whole.is_sound or whole.verdict is Verdict.WRONG
        is_single = (
            checker.graphs[whole.subgraph].is_one_node and not BackendSpec(whole.backend).is_plain
        )
        if has_run and is_single and not plan:
            steps = [(1, whole.verdict is not Verdict.FALLBACK)]
        delegated, nodes = sum(n for n, taken in steps if taken), sum(n for n, _ in steps)
        return Share(whole.backend, whole.name, whole.verdict, nodes, delegated, len(steps))

    return list(map(share, check.wholes))
