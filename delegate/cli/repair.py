import contextlib
import os
from pathlib import Path
from typing import Any

import click

from delegate import files
from delegate.cli import flags
from delegate.cli.options import started
from delegate.cli.values import OUTPUT
from delegate.errors import InputError


@click.command("repair")
@click.argument("file", type=flags.PATH)
@click.option(
    "-o", "--output", required=True, type=OUTPUT, metavar="OUT.tflite", help="The model to write."
)
@click.option(
    "--delegate-more", is_flag=True, help="Also rewrite declined nodes, if that joins partitions."
)
@flags.feeding_flags
@flags.backend_flags
@flags.tolerance_flags
@flags.worker_flags
@flags.report_flags
def command(file: Path, output: Path, delegate_more: bool, **given: Any) -> int:
    """Write a copy of a model or bundle that the backends get right."""
    options, feeding = flags.options(given), flags.feeding(given)
    with (
        started(options, "delegate.sources.model.model_file") as server,
        contextlib.ExitStack() as resources,
    ):
        from delegate.cli import check
        from delegate.repair.procedure import repair
        from delegate.reports import repair_view
        from delegate.sources.model.models import Models

        assert server
        if file.is_dir():
            raise InputError(f"{file}: it is a folder, and repair takes one file")
        models = Models([file], feeding, resources).models
        if files.is_stream(output):
            raise InputError(f"{output}: cannot write a model to it: it is not a regular file")
        files.check_writable(output, over_a_model=True)
        with check.checking(options, server) as (runner, record):
            runner.load(backend.name for backend in options.choice.backends)
            repair(models, output, runner, record, more=delegate_more)
            record.environment.inputs += (
                f"{file.name}: {note}" for m in models for note in m.notes
            )
        if not (record.repair and record.repair.output) and os.path.exists(output):
            record.environment.warn(f"{output} is from before this run, and was left as it is")

        def show() -> None:
            if record.repair:
                repair_view.show(record.repair, record.environment)

        return check.finish(options, record, show)
