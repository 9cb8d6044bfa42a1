"""What a bug report needs to know about the machine, beyond what every report says."""

import os
import platform
from pathlib import Path

from delegate.backends import environment

_VARIABLES = (
    *("ARMNN_DELEGATE", "LD_LIBRARY_PATH", "LD_PRELOAD"),
    *("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_LAYERS"),
    *("VK_DRIVER_FILES", "VK_ICD_FILENAMES"),
)


def variables() -> dict[str, str]:
    """Those that decide which libraries are loaded."""
    return {name: os.environ[name] for name in _VARIABLES if name in os.environ}


def c_library() -> str:
    return " ".join(platform.libc_ver()).strip()


def cpu_emulation() -> str:
    kernel = Path("/proc/sys/kernel/arch")  # Linux 6.1 and later
    real = kernel.read_text().strip() if os.access(kernel, os.R_OK) else ""
    return environment.emulation(platform.machine(), real)
