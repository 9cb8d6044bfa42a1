"""The pipeline that `run`, `sweep` and `model` share."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from delegate import files
from delegate.cli import interrupts
from delegate.cli.journal import open_journal
from delegate.cli.options import Options
from delegate.engine.run import scenarios
from delegate.engine.run.job import Job, Source
from delegate.engine.run.resuming import Resuming
from delegate.engine.run.runner import Runner
from delegate.engine.run.start import RuntimeServer
from delegate.errors import ExitCode, ForkServerEnded, InputError
from delegate.reports import publish, terminal
from delegate.reports.console import say, verdict_piece
from delegate.reports.progress import Progress
from delegate.results.record import Record
from delegate.results.result import FAILURES, Result
from delegate.results.stored import shards

# With more, the nodes take long enough for the whole model's verdict to be worth telling at once.
_MANY_NODES = 100


def on_each_count(options: Options, source: Source) -> Source:
    threads = options.choice.threads
    return (lambda name: scenarios.on_each_count(source(name), threads)) if threads[1:] else source


def of_models(options: Options, jobs: Sequence[Job]) -> Source:
    backends = {backend.name: backend for backend in options.choice.backends}
    return lambda name: scenarios.for_backend(backends[name], jobs)


def selected_backends(options: Options, source: Source) -> list[str]:
    """The backends on which the filters leave any case. No other backend is even loaded."""
    selection = options.selection
    names = [
        backend.name
        for backend in options.choice.backends
        if selection.backends.admits(backend.name)
        and next(selection.filtered(source(backend.name)), None)
    ]
    if not names:
        raise InputError("the filters select no case; --list-test-cases shows what there is")
    return names


def list_cases(options: Options, source: Source) -> ExitCode:
    """doctest's listings. A case that runs on several backends is one case with subcases."""
    seen: set[int] = set()
    for backend in selected_backends(options, source):
        for job in options.selection.share(source(backend)):
            key = hash(job.suite if options.listing == "suites" else (job.id, job.name))
            if key not in seen and options.listing != "count":
                say(job.suite if options.listing == "suites" else job.name)
            seen.add(key)
    if options.listing == "count":
        say(str(len(seen)))
    return ExitCode.OK


@contextlib.contextmanager
def checking(options: Options, server: RuntimeServer) -> Iterator[tuple[Runner, Record]]:
    """Ctrl-C ends the block, and what was recorded so far stays good. So do the files."""
    with Runner(
        server,
        options.choice,
        workers=options.workers,
        timeout=options.timeout,
        exclusive=options.exclusive,
    ) as runner:
        record = publish.new_record(runner.environment, options.outputs)
        index, count = options.selection.shard
        record.environment.shard = f"{index}/{count}" if count > 1 else ""
        if options.save_failures:
            files.make_folder(options.save_failures)
        ended_by = None
        try:
            yield runner, record
        except (KeyboardInterrupt, Exception) as error:
            ended_by = error
            record.environment.interrupted = True
    if runner.resuming:
        runner.resuming.journal.close(in_order=not isinstance(ended_by, ForkServerEnded))
    if ended_by and not record.findings:
        record.group_findings()
    if isinstance(ended_by, Exception):
        if record.tally:  # Nothing that ends the run may cost the results so far.
            record.environment.warn(f"the run ended early: {ended_by}".splitlines()[0])
            finish(options, record, lambda: terminal.show(record, grouped=True))
        raise ended_by


def run_jobs(
    options: Options, source: Source, runner: Runner, record: Record, inputs: Iterable[Path] = ()
) -> None:
    """`inputs` are the files that the jobs come from."""
    names = selected_backends(options, source)
    runner.load(names)
    facts, absent = runner.environment, runner.environment.absent

    def jobs(name: str) -> Iterable[Job]:
        chosen = options.selection.share(everything := source(name))
        if name not in absent:
            return list(chosen) if isinstance(everything, list) else chosen
        # Cases run on the backends that are there. Only those that name an absent one are skipped.
        return filter(lambda job: job.mirrored, chosen) if has_mirrored(name) else iter(())

    def has_mirrored(name: str) -> bool:
        return not next(iter(source(name))).generated

    if all(name in absent and not next(iter(jobs(name)), None) for name in names):
        raise InputError(f"the filters select only {names[0]}, which is absent: {absent[names[0]]}")
    for backend in options.choice.backends if not record.model else ():
        if backend.cache_options:
            facts.warn(
                f"left out of --delegate-options: {', '.join(backend.cache_options)}; a cached "
                "graph would be loaded in place of the next one. `model` checks the cache"
            )
    if facts.shard:
        facts.shards = [_shard(options, source, facts.shard, n) for n in names if n not in absent]
    if options.journal:
        runner.resuming = Resuming(open_journal(options.journal, facts, inputs, runner.libraries()))
    if options.outputs.lava:
        from delegate.reports import lava

        runner.listener = lava.streaming(record)
    with Progress(lambda: sum(1 for name in names for _ in jobs(name))) as progress:
        if record.model and len(record.model.nodes) > _MANY_NODES:
            runner.listener = functools.partial(_tell_early, runner.listener, progress)
        for name in names:
            progress.label = name
            for result in runner.results(name, jobs(name)):
                record.add(result)
                progress.done += 1
                progress.failed += result.verdict in FAILURES
    for result in runner.endings():
        record.add(result)
    record.group_findings()


def _tell_early(listener: Callable[[Result], None], progress: Progress, result: Result) -> None:
    listener(result)
    if result.is_whole:
        title = f"{result.suite} on {result.backend}, {result.name}: "
        progress.tell(title, verdict_piece(result.verdict), "; its nodes are checked next")


def _shard(options: Options, source: Source, shard: str, backend: str) -> str:
    # Each job of a farm may have the files in a folder of its own.
    jobs = options.selection.filtered(source(backend))
    cases = (" ".join([job.id, *map(os.path.basename, job.origin)]) for job in jobs)
    return shards.entry(shard, backend, cases)


def finish(
    options: Options, record: Record, show: Callable[[], None], *, whole_run: bool = True
) -> ExitCode:
    """Files come first, since a closed pipe may cut the terminal view short."""
    with contextlib.closing(record):
        with interrupts.ignored():
            if options.save_failures:
                _name_older_reproducers(options.save_failures, record)
            publish.write_files(record, options.outputs)
        show()
        whole_run = whole_run and not options.selection.is_partial
        return publish.conclude(record, whole_run=whole_run)


def _name_older_reproducers(folder: Path, record: Record) -> None:
    """They are the user's to delete, but must not pass for this run's."""
    ours = {Path(finding.saved_in) for finding in record.findings}
    found = {script.parent for script in folder.glob("*/reproduce.py")}
    if older := ", ".join(sorted(path.name for path in found - ours)):
        record.environment.warn(f"{folder} also holds reproducers from an earlier run: {older}")
