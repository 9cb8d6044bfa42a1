"""The kinds of backend. A new one is a line here, and the module that the line names."""

from collections.abc import Mapping
from typing import NamedTuple


class Kind(NamedTuple):
    names: tuple[str, ...]
    # It has `open_backend(runtime, spec, trace)`, and is imported only when it is needed.
    module: str
    # It comes with the runtime and holds no device, so it always loads.
    embedded: bool = False
    # It loads the library that --delegate names, and gets the options that no other kind takes.
    takes_library: bool = False
    # Its own --delegate-options, each 0 or 1, with their defaults.
    switches: Mapping[str, str] = {}
    # Those of its names that stand for a GPU.
    gpus: tuple[str, ...] = ()
    # It can run through the agent of --board.
    on_boards: bool = True
    # It compiles a model for one size, and has no regard for a pin.
    compiles: bool = False
    # It only compiles, and --delegate runs the result. The module has `compiler(spec)`.
    is_compiler: bool = False
    # Its times say nothing.
    simulated: bool = False
    # Its own --delegate-options that are not switches, as a pattern.
    settings: str = ""
    # The module that a reproducer needs a copy of.
    for_reproducer: str = ""


_INTERPRETER = "delegate.backends.local.interpreter"

BUILTIN = Kind(("builtin",), _INTERPRETER, embedded=True)
XNNPACK = Kind(("XNNPACK",), _INTERPRETER, embedded=True)
WEBGPU = Kind(
    ("WebGPU",),
    "delegate.backends.local.webgpu",
    # The fields of LiteRT's GpuOptions, with its own defaults.
    switches={
        "enforce_f32": "0",
        "infinite_float_capping": "0",
        "constant_tensor_sharing": "0",
        "allow_src_quantized_fc_conv_ops": "0",
    },
    gpus=("WebGPU",),
    on_boards=False,
    for_reproducer="local/compiled_interpreter.py",
)
ARMNN = Kind(
    ("CpuRef", "CpuAcc", "GpuAcc", "EthosNAcc", "GpuFsa", "TosaRef", "VsiNpu"),
    "delegate.backends.local.armnn",
    takes_library=True,
    gpus=("GpuAcc", "GpuFsa"),
)
EXTERNAL = Kind(("external",), _INTERPRETER, takes_library=True)
TOSA = Kind(
    ("TOSA",),
    "delegate.backends.compilers.tosa",
    on_boards=False,
    compiles=True,
    simulated=True,
    for_reproducer="compilers/tosa_interpreter.py",
)
_ETHOS_U = {"U55": (32, 64, 128, 256), "U65": (256, 512), "U85": (128, 256, 512, 1024, 2048)}
VELA = Kind(
    tuple(f"Ethos-{family}-{size}" for family, sizes in _ETHOS_U.items() for size in sizes),
    "delegate.backends.compilers.vela",
    compiles=True,
    is_compiler=True,
    settings="config|system-config|memory-mode|optimise|arena-cache-size",
)
NPU = Kind(
    ("NPU",),
    "delegate.backends.local.npu",
    on_boards=False,
    compiles=True,
    settings=r"vendor|\w+_path|graph_backend|(intel_openvino|qualcomm)\.\w+",
    for_reproducer="local/compiled_interpreter.py",
)

KINDS = (BUILTIN, XNNPACK, WEBGPU, ARMNN, EXTERNAL, TOSA, VELA, NPU)
