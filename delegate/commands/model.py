"""`model`: each node of a user's own model, and then the whole of it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from delegate.commands import check
from delegate.commands.model_failures import follow_up
from delegate.commands.options import ExitCode, Options
from delegate.errors import InputError
from delegate.execution.backends import BUILTIN
from delegate.execution.nursery import Nursery
from delegate.model import reader
from delegate.reports import model_view
from delegate.sources import model_file
from delegate.sources.model_inputs import with_inputs
from delegate.sources.model_values import Observed, observe


def model(
    options: Options,
    nursery: Nursery | None,
    path: Path,
    *,
    inputs: Sequence[Path],
    save_real_data: bool,
) -> ExitCode:
    graph = with_inputs(reader.read(path), inputs)
    # Their names are final already, so the filters can be applied before anything runs.
    jobs = model_file.jobs(Observed(graph), path, inputs)
    if nursery is None:
        return check.list_cases(options, lambda backend: jobs)
    names = check.selected_backends(options, lambda backend: jobs)
    with (
        tempfile.TemporaryDirectory(prefix="delegate-check-") as scratch,
        check.checking(options, nursery) as (runner, record),
    ):
        runner.load(names)
        lane = runner.lane(BUILTIN)
        try:
            jobs = model_file.jobs(observe(graph, lane, Path(scratch)), path, inputs)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        lane.close()
        check.run_jobs(options, lambda backend: jobs, runner, record)
        follow_up(
            record, runner, {job.id: job for job in jobs}, options.save_failures, save_real_data
        )
    return check.finish(options, record, lambda: model_view.show(record, real_data=save_real_data))
