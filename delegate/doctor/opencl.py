"""OpenCL, seen as Arm NN's GpuAcc sees it."""

import ctypes
import re
from typing import Any, NamedTuple

from delegate.doctor.check import Check, NoAnswer, ask

# What Compute Library tries, in its order. It never tries libOpenCL.so.1.
_LIBRARIES = ("libOpenCL.so", "libGLES_mali.so", "libmali.so")
_PLATFORM_VERSION, _PLATFORM_NAME = 0x0901, 0x0902
_DEVICE_NAME, _DRIVER_VERSION = 0x102B, 0x102D
_GPUS, _ALL_DEVICES = 1 << 2, 0xFFFFFFFF
_MOST = 64
_SOFTWARE = re.compile("llvmpipe|swiftshader|oclgrind", re.IGNORECASE)
_HIDE = "set OCL_ICD_VENDORS=/dev/null to hide OpenCL from your own programs"
_GET_DRIVER = "GpuAcc needs the GPU's OpenCL driver"


class Device(NamedTuple):
    name: str
    driver: str
    is_gpu: bool

    def __str__(self) -> str:
        return f"{self.name} ({'GPU' if self.is_gpu else 'not a GPU'}, driver {self.driver})"


class Platform(NamedTuple):
    name: str
    devices: list[Device]

    @property
    def gpu(self) -> str:
        return next((device.name for device in self.devices if device.is_gpu), "")

    def __str__(self) -> str:
        return f"{self.name}: {'; '.join(map(str, self.devices)) or 'no device'}"


def check_opencl(timeout: float) -> tuple[Check, str]:
    """Also returns the name of the GPU that Arm NN would use, if that is really software."""
    try:
        library, platforms = ask(timeout, _survey)
    except NoAnswer as error:
        remedy = f"mend or remove the driver (see /etc/OpenCL/vendors); until then, {_HIDE}"
        return Check("OpenCL", "failed", f"the driver is broken: {error}", remedy), ""
    if not library:
        return Check("OpenCL", "absent", f"none of {', '.join(_LIBRARIES)}", _GET_DRIVER), ""
    if library not in _LIBRARIES:
        detail = f"there is {library}, but Arm NN opens only {', '.join(_LIBRARIES)}"
        remedy = f"for GpuAcc, link libOpenCL.so to {library}, as Debian's ocl-icd-opencl-dev does"
        return Check("OpenCL", "absent", detail, remedy), ""
    if not platforms:
        remedy = f"{_GET_DRIVER}, listed in /etc/OpenCL/vendors, and access to its file in /dev"
        return Check("OpenCL", "absent", f"{library} finds no platform", remedy), ""
    listing = "\n".join(map(str, platforms))
    if gpu := platforms[0].gpu:
        return Check("OpenCL", "ok", listing), gpu if _SOFTWARE.search(gpu) else ""
    problem = "no platform has a GPU"
    remedy = f"{_GET_DRIVER}, and access to its file in /dev; without one, {_HIDE}"
    if any(platform.gpu for platform in platforms):
        problem = "the first platform has no GPU, and Arm NN looks at no other"
        remedy = "point OCL_ICD_VENDORS at a folder that holds only the GPU's .icd file"
    consequence = "an Arm NN that has GpuAcc then crashes, whichever backend is asked for"
    return Check("OpenCL", "warning", f"{problem}: {consequence}\n{listing}", remedy), ""


def _survey() -> tuple[str, list[Platform]]:
    for name in (*_LIBRARIES, "libOpenCL.so.1"):
        try:
            opencl = ctypes.CDLL(name)
        except OSError as error:
            if str(error).startswith(f"{name}: cannot open"):
                continue
            raise
        if name not in _LIBRARIES:
            return name, []
        return name, [_platform(opencl, handle) for handle in _handles(opencl.clGetPlatformIDs)]
    return "", []


def _platform(opencl: ctypes.CDLL, handle: int) -> Platform:
    gpus, everything = (
        _handles(opencl.clGetDeviceIDs, ctypes.c_void_p(handle), ctypes.c_uint64(kind))
        for kind in (_GPUS, _ALL_DEVICES)
    )
    devices = [
        Device(
            _text(opencl.clGetDeviceInfo, device, _DEVICE_NAME),
            _text(opencl.clGetDeviceInfo, device, _DRIVER_VERSION),
            device in gpus,
        )
        for device in everything
    ]
    facts = (
        _text(opencl.clGetPlatformInfo, handle, key) for key in (_PLATFORM_NAME, _PLATFORM_VERSION)
    )
    return Platform(", ".join(facts), devices)


def _handles(lister: Any, *arguments: object) -> list[int]:
    """OpenCL reports an empty list as an error."""
    handles, count = (ctypes.c_void_p * _MOST)(), ctypes.c_uint()
    failed = lister(*arguments, _MOST, handles, ctypes.byref(count))
    return [] if failed else list(filter(None, handles[: count.value]))


def _text(getter: Any, handle: int, key: int) -> str:
    text = ctypes.create_string_buffer(1024)
    getter(ctypes.c_void_p(handle), key, ctypes.c_size_t(len(text) - 1), text, None)
    return text.value.decode(errors="replace").strip()
