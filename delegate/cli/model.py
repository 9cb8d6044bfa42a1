import contextlib
import importlib.util
from pathlib import Path
from typing import Any

import click

from delegate.cli import flags
from delegate.cli.options import started
from delegate.sources.model.feeding import MIN_SCORE


@click.command("model")
@click.argument("paths", nargs=-1, required=True, type=flags.PATH, metavar="PATH...")
@flags.feeding_flags
@click.option(
    "--reference",
    type=flags.PATH,
    metavar="ORIGINAL.tflite",
    help="For a model compiled for an NPU: the model whose outputs to expect.",
)
@flags.checking_flags
@flags.agreement_flag
@click.option(
    "--min-score",
    default=str(MIN_SCORE),
    callback=flags.share,
    metavar="SCORE",
    help=f"The least at which a detector's object counts. Default: {MIN_SCORE}.",
)
@click.option("--pictures", is_flag=True, help="Show the worst of your pictures in the reports.")
@flags.journal_flag
@flags.explorer_flag
@click.option("--save-real-data", is_flag=True, help="Put your weights and inputs in reproducers.")
def command(paths: tuple[Path, ...], save_real_data: bool, **given: Any) -> int:
    """Find the node at which a model goes wrong. PATH is a .tflite, .task, .litertlm or folder."""
    options, feeding = flags.options(given), flags.feeding(given)
    if save_real_data and not options.save_failures:
        raise click.UsageError("--save-real-data needs --save-failures DIR")
    if feeding.pictures and not importlib.util.find_spec("PIL"):
        raise click.UsageError("--pictures needs Pillow: install the extra `pictures`")
    with (
        started(options, "delegate.sources.model.model_file") as server,
        contextlib.ExitStack() as resources,
    ):
        from delegate.cli import check
        from delegate.cli.failures import follow_up
        from delegate.engine.evidence import placement
        from delegate.reports import model_view
        from delegate.reports.progress import Progress
        from delegate.sources.model.models import Models, outlines

        models = Models(paths, feeding, resources)
        if options.outputs.explorer and len(models.models) > 1:
            raise click.UsageError("--explorer takes one model")
        jobs = models.listed_jobs(options.choice.threads)
        if server is None:
            return check.list_cases(options, check.of_models(options, jobs))
        names = check.selected_backends(options, check.of_models(options, jobs))
        with check.checking(options, server) as (runner, record):
            record.model = models.models[0].graph
            record.note_models(outlines(jobs))
            runner.load(names)
            with Progress(int) as progress:
                progress.label = "running on TFLite's reference kernels, to learn what is right"
                jobs = models.jobs(runner, resources)
            check.run_jobs(options, check.of_models(options, jobs), runner, record, models.files())
            for warning in placement.warnings(record.notable()):
                record.environment.warn(warning)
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
