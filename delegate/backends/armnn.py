"""Reading what Arm NN prints: why it does not load, and the times of its layers."""

import json
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from delegate.backends.interface import Layer
from delegate.backends.spec import BackendSpec
from delegate.errors import LoadError

_LACKS_IT = "No known backend"
_HOW_TO_GET = {
    "CpuRef": "use an Arm NN built with ARMNNREF=1 (Debian: libarmnn-cpuref-backend33)",
    "CpuAcc": "use an Arm CPU and an Arm NN built with ARMCOMPUTENEON=1 (Debian: "
    "libarmnn-cpuacc-backend33); on x86, docker/cross-test --arch arm64",
    "GpuAcc": "use an OpenCL GPU and an Arm NN built with ARMCOMPUTECL=1 (Debian: "
    "libarmnn-gpuacc-backend33); on x86, docker/cross-test --arch arm64",
}
_HOW_TO_GET_OTHERS = (
    "use the Arm NN of the backend's vendor; if the backend is a library of its own, give "
    "--delegate-options dynamic-backends-path:FOLDER"
)
# As in `fused-ReLu:1-into-Convolution2d:1_NeonConvolution2dWorkload_Execute_#71`.
_LAYER = re.compile(r"(.*?)(?:_[A-Za-z0-9]+Workload)?_Execute_#\d+")
_CONSTANT = re.compile(r"(Constant\w*|\w+Bias):\d+")


def explained(error: LoadError, spec: BackendSpec, member: str) -> LoadError:
    cause = f"{member} does not load: " * (len(spec.members) > 1) + error.cause
    if _LACKS_IT in cause:
        return LoadError(cause, remedy=_HOW_TO_GET.get(member, _HOW_TO_GET_OTHERS), absent=True)
    return LoadError(cause)


def layers(printed: Iterable[str]) -> list[Layer]:
    """The medians, from what each invoke printed.

    Arm NN's names carry TFLite's node numbers. Its copies in and out have none.
    """
    times: dict[str, list[float]] = defaultdict(list)
    for text in printed:
        run: dict[str, float] = defaultdict(float)
        for name, milliseconds in _measurements(text):
            run[name] += milliseconds
        for name, milliseconds in run.items():
            times[name].append(milliseconds)
    found = []
    for name, own in times.items():
        nodes = tuple(sorted(set(map(int, re.findall(r":(\d+)", name)))))
        if nodes and not _CONSTANT.fullmatch(name):
            found.append(Layer(name, nodes, statistics.median(own)))
    return found


def _measurements(printed: str) -> Iterator[tuple[str, float]]:
    """Each partition prints one JSON object, whose last inference is the one that just ran."""
    for text in re.findall(r"^\{$.*?^\}$", printed, re.MULTILINE | re.DOTALL):
        try:
            events = json.loads(text)["ArmNN"]
        except (ValueError, KeyError):
            continue  # Another release's form. There are then no layers to show.
        runs: Sequence[Any] = [v for k, v in events.items() if k.startswith("inference_meas")]
        for name, execution in runs[-1].items() if runs else ():
            for key, event in execution.items() if name.startswith("Execute_") else ():
                if layer := _LAYER.fullmatch(key):
                    clock = next(v for k, v in event.items() if k.startswith("Wall clock time_"))
                    yield layer[1], clock["raw"][-1] / 1e3
