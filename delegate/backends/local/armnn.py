"""Arm NN: an external delegate that has backends of its own, and times its layers."""

import os
from collections.abc import Mapping
from typing import Any

from delegate.backends import armnn
from delegate.backends.choice import is_armnn
from delegate.backends.environment import Facts
from delegate.backends.interface import Layer
from delegate.backends.local.interpreter import Interpreter
from delegate.backends.request import Request
from delegate.backends.spec import BackendSpec
from delegate.errors import LoadError
from delegate.workers.trace import Trace, printed_by

_LAYER_RUNS = 3


class ArmNN(Interpreter):
    def create_delegate(self, library: str, options: Mapping[str, str]) -> Any:
        members = self.spec.members
        # Arm NN drops from a list what it lacks, and carries on. Alone, such a backend is an error.
        for member in members if len(members) > 1 else ():
            self._create(library, {**options, "backends": member}, member)
        return self._create(library, options, members[0])

    def _create(self, library: str, options: Mapping[str, str], member: str) -> Any:
        try:
            return super().create_delegate(library, options)
        except LoadError as error:
            raise armnn.explained(error, self.spec, member) from None

    def facts(self) -> Facts:
        if is_armnn(library := self.spec.library or ""):
            return super().facts()
        warning = (
            f"{library} does not look like Arm NN, so {self.spec.name} may mean nothing to it; "
            "--backend external is for other delegates"
        )
        return super().facts()._replace(warnings=(warning,))

    def time_layers(self, request: Request) -> list[Layer]:
        # It prints all its measurements after each invoke, and those of the first hold the warm-up.
        printed_by(lambda: self.timed(request))
        timed = self.timed(request)
        runs = _LAYER_RUNS if timed.start.first_ms < 1000 else 1
        return armnn.layers(printed_by(timed.invoke) for _ in range(runs))


def open_backend(runtime: str, spec: BackendSpec, trace: Trace) -> ArmNN:
    if spec.hide_opencl:
        os.environ["OCL_ICD_VENDORS"] = os.devnull
        os.environ.pop("OCL_ICD_FILENAMES", None)
    return ArmNN(runtime, spec, trace)
