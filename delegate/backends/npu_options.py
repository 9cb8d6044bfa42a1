"""The --delegate-options of the backend NPU, with their defaults."""

import glob
from collections.abc import Mapping

OPENVINO = "intel_openvino"
_DEVICE = f"{OPENVINO}.graph_backend"


def completed(options: Mapping[str, str]) -> dict[str, str]:
    found = {_DEVICE if key == "graph_backend" else key: value for key, value in options.items()}
    named = (key.partition(".")[0] for key in found if "." in key)
    found.setdefault("vendor", next(named, OPENVINO))
    if found["vendor"] == OPENVINO and not glob.glob("/dev/accel/accel*"):
        found.setdefault(_DEVICE, "CPU")
    return found


def is_on_cpu(options: Mapping[str, str]) -> bool:
    return options.get(_DEVICE, "").upper() == "CPU"
