"""The Vulkan devices, on one of which the backend WebGPU runs."""

import ctypes
import struct

from delegate.doctor.check import Check, NoAnswer, ask

_LIBRARY = "libvulkan.so.1"
_GET_DRIVER = "WebGPU needs the GPU's Vulkan driver, and access to its file in /dev"
_MOST = 16
# The start of VkPhysicalDeviceProperties: four numbers, the device's type, and its name.
_PROPERTIES = struct.Struct("16xI256s")
_CPU = 4


class _InstanceInfo(ctypes.Structure):
    """VkInstanceCreateInfo. All but its type stays zero."""

    _fields_ = (("type", ctypes.c_int), ("rest", ctypes.c_void_p * 7))


def check_vulkan(timeout: float) -> Check:
    try:
        devices = ask(timeout, _devices)
    except NoAnswer as error:
        remedy = "mend or remove the driver (see /usr/share/vulkan/icd.d)"
        return Check("Vulkan", "failed", f"the driver is broken: {error}", remedy)
    if not devices:
        detail = f"there is no {_LIBRARY}" if devices is None else f"{_LIBRARY} finds no device"
        return Check("Vulkan", "absent", detail, _GET_DRIVER)
    return Check("Vulkan", "ok", "\n".join(devices))


def _devices() -> list[str] | None:
    try:
        vulkan = ctypes.CDLL(_LIBRARY)
    except OSError as error:
        if str(error).startswith(f"{_LIBRARY}: cannot open"):
            return None
        raise
    instance, handles, count = ctypes.c_void_p(), (ctypes.c_void_p * _MOST)(), ctypes.c_uint(_MOST)
    if vulkan.vkCreateInstance(ctypes.byref(_InstanceInfo(1)), None, ctypes.byref(instance)):
        return []
    if vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0:
        return []
    devices = []
    for handle in handles[: count.value]:
        properties = ctypes.create_string_buffer(4096)
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        kind, name = _PROPERTIES.unpack_from(properties)
        name = name.partition(b"\0")[0].decode(errors="replace")
        devices.append(name + ": software, not a GPU" * (kind == _CPU))
    return devices
