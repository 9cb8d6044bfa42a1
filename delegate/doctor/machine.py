"""What a bug report needs to know about the machine, beyond what every report says."""

import os
import platform
from pathlib import Path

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
    """QEMU's user mode changes what uname() says, but not what the kernel says of itself."""
    claimed, kernel_file = platform.machine(), Path("/proc/sys/kernel/arch")  # Linux 6.1 and later
    real = kernel_file.read_text().strip() if os.access(kernel_file, os.R_OK) else claimed
    # A 32-bit system on a 64-bit kernel is no emulation.
    is_arm = [name.startswith(("arm", "aarch64")) for name in (claimed, real)]
    return f"{claimed} emulated on {real}" if is_arm[0] != is_arm[1] else ""
