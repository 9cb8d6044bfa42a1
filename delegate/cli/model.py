import tempfile
from pathlib import Path
from typing import Any

import click

from delegate.cli import flags
from delegate.cli.options import started
from delegate.errors import InputError
from delegate.runtime.backends import BUILTIN


@click.command("model")
@click.argument("file", type=flags.PATH)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    type=flags.PATH,
    metavar="FILE",
    help="An .npy for each input in order, or an .npz. Default: seeded values.",
)
@flags.checking_flags
@flags.journal_flag
@click.option("--save-real-data", is_flag=True, help="Put your weights and inputs in reproducers.")
def command(file: Path, inputs: tuple[Path, ...], save_real_data: bool, **given: Any) -> int:
    """Find the node at which a .tflite model goes wrong."""
    options = flags.options(given)
    if save_real_data and not options.save_failures:
        raise click.UsageError("--save-real-data needs --save-failures DIR")
    with started(options, "delegate.sources.model_file") as server:
        from delegate.cli import check
        from delegate.cli.failures import follow_up
        from delegate.graph import reader
        from delegate.reports import model_view
        from delegate.sources import model_file
        from delegate.sources.model_inputs import with_inputs
        from delegate.sources.model_values import Observed, observe

        graph = with_inputs(reader.read(file), inputs)
        # Their names are final already, so the filters can be applied before anything runs.
        jobs = model_file.jobs(Observed(graph), file, inputs)
        if server is None:
            return check.list_cases(options, lambda backend: jobs)
        names = check.selected_backends(options, lambda backend: jobs)
        with (
            tempfile.TemporaryDirectory(prefix="delegate-check-") as scratch,
            check.checking(options, server) as (runner, record),
        ):
            runner.load(names)
            builtin = runner.on(BUILTIN)
            try:
                jobs = model_file.jobs(observe(graph, builtin, Path(scratch)), file, inputs)
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
            builtin.close()
            check.run_jobs(options, lambda backend: jobs, runner, record)
            by_id = {job.id: job for job in jobs}
            follow_up(
                record,
                runner,
                lambda r: by_id[r.id],
                options.save_failures,
                real_data=save_real_data,
            )
        return check.finish(
            options, record, lambda: model_view.show(record, real_data=save_real_data)
        )
