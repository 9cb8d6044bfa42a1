"""A repair from start to end: check, search, prove, write and account for it."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO, cast

from delegate import files
from delegate.backends.spec import BackendSpec
from delegate.check import partitions
from delegate.engine.evidence import placement
from delegate.engine.run.runner import Runner
from delegate.graph import metadata, reader
from delegate.repair.delegate_more import delegate_more
from delegate.repair.proof import Changes, Check, Checker
from delegate.repair.search import Search
from delegate.results.reasons import Reason
from delegate.results.record import Record
from delegate.results.result import Edit, Repair, Result, Share, Verdict
from delegate.sources.model import bundles
from delegate.sources.model.model_file import Model

_NOT_FOR_TASKS = (
    "the repaired model has a second subgraph, for a node that is kept on the CPU. It runs in an "
    "interpreter, but MediaPipe Tasks, for which it has metadata, refuses to load it"
)


def repair(
    models: Sequence[Model], output: Path, runner: Runner, record: Record, *, more: bool = False
) -> None:
    """The models of one file, on the runner's loaded backends. The record gets the account, and
    the results of each model as it was repaired or else of the original."""
    source = models[0].file.source
    account = record.repair = Repair(str(source), problem="the search was cut short")
    results: list[Result] = []
    edited: dict[str, Path] = {}
    done = replace(account, edits=[], after=[], problem="")
    with contextlib.ExitStack() as resources:
        try:
            for model in models:
                path = files.scratch_path(resources)
                with contextlib.ExitStack() as own:
                    checker = Checker(model, runner, runner.environment.backends, own, path, output)
                    changes = _search(checker, model, done, results, more=more)
                    account.before, account.uncured = done.before, done.uncured
                    if done.problem:
                        account.problem = done.problem
                        return
                    if changes:
                        edited[model.file.member] = checker.write(changes)[0]
                if any(each.pinned for each in changes.values()) and _is_for_tasks(model):
                    runner.environment.warn(_NOT_FOR_TASKS)
            with files.replacing(output) as file:
                bundles.write(source, edited, cast(TextIO, file).buffer)
            record.repair = replace(done, output=str(output))
        finally:
            _record([*results, *runner.endings()], record)


def _search(
    checker: Checker, model: Model, account: Repair, results: list[Result], *, more: bool
) -> Changes:
    """Adds to the account and to the results."""

    def named(edits: Sequence[Edit]) -> list[Edit]:
        return [replace(edit, model=model.file.member) for edit in edits]

    first, start = checker.original(), len(results)
    results += first.results
    account.before += _shares(first, checker, model.file.member)
    search = Search(checker)
    check, account.problem = search.run(first)
    changes: Changes = search.changes
    if account.problem:
        account.uncured = named(search.account(cured=False))
        return {}
    edits = search.account(cured=True)
    if more and (found := delegate_more(checker, changes, check))[0]:
        if (extended := checker.prove({**found[0], **changes})).is_clean:
            changes, check, edits = {**found[0], **changes}, extended, edits + found[1]
        else:
            checker.warn("the rewrites of --delegate-more failed the proof")
    for edit in named(edits):
        olds = {(edit.subgraph, node) for node in edit.nodes}
        now = [n for (g, n), old in check.origins.items() if g == edit.subgraph and old in olds]
        account.edits.append(replace(edit, now=tuple(now)))
    account.after += _shares(check, checker, model.file.member)
    account.invokes = min(account.invokes, checker.new_invokes) if start else checker.new_invokes
    results[start:] = check.results
    return changes


def _is_for_tasks(model: Model) -> bool:
    return bool(reader.metadata(model.file.path, metadata.NAME))


def _record(results: Sequence[Result], record: Record) -> None:
    for result in results:
        record.add(result)
    record.group_findings()
    for warning in placement.warnings(results):
        record.environment.warn(warning)


def _shares(check: Check, checker: Checker, member: str) -> list[Share]:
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
        name = f"{member}, {whole.name}" if member else whole.name
        if partly := whole.note(Reason.PARTLY_DELEGATED):
            delegated, nodes = partly.facts.get("taken", 0), partly.facts.get("count", 0)
        return Share(whole.backend, name, whole.verdict, nodes, delegated, len(steps))

    return list(map(share, check.wholes))
