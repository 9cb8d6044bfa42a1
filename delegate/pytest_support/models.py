"""Users' models as pytest items. A node runs one on the reference kernels when first needed."""

import contextlib

from delegate.engine.run.job import Job
from delegate.engine.run.runner import Runner
from delegate.sources.model.model_file import Model


class ModelJobs:
    def __init__(
        self, models: list[Model], runner: Runner, resources: contextlib.ExitStack
    ) -> None:
        threads = runner.choice.threads
        self._models = {job.id: model for model in models for job in model.listed_jobs(threads)}
        self._runner = runner
        self._resources = resources
        self._ready: dict[str, Job] = {}

    def runnable(self, job: Job) -> Job:
        """A model's job with its values, or any other job as it is."""
        if job.id in self._models and job.id not in self._ready:
            jobs = self._models[job.id].jobs(self._runner, self._resources)
            self._ready |= {each.id: each for each in jobs}
        return self._ready.get(job.id, job)
