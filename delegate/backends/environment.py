"""What a report says about the machine and the software that produced it."""

import os
import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from delegate.backends import runtimes
from delegate.version import VERSION


class Facts(NamedTuple):
    """What loading a backend showed, for the report."""

    # Fields of `Environment`, with their values.
    found: Mapping[str, str] = {}
    # By part of the machine, such as `gpu`: what stands in for it.
    emulated: Mapping[str, str] = {}
    warnings: tuple[str, ...] = ()


@dataclass
class Environment:
    """docs/reference/formats.md describes each field."""

    tool: str = ""
    board: str = ""
    cpu: str = ""
    architecture: str = ""
    os: str = ""
    python: str = ""
    numpy: str = ""
    runtime: str = ""
    runtime_version: str = ""
    runtime_path: str = ""
    other_runtimes: list[str] = field(default_factory=list)
    gpu: str = ""
    delegate: str | None = None
    armnn: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    backends: list[str] = field(default_factory=list)
    named: list[str] = field(default_factory=list)
    shard: str = ""
    absent: dict[str, str] = field(default_factory=dict)
    emulated: dict[str, str] = field(default_factory=dict)
    clocks: dict[str, str] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    interrupted: bool = False
    shards: list[str] = field(default_factory=list)
    armnn_release: str = ""
    compute_library: str = ""
    # The compilers that models went through, with their versions.
    compiler: str = ""
    # With --board: the runtime on the PC, whose reference kernels say what is right.
    reference: str = ""
    # The backends of a delegate library that the user named.
    of_named_delegate: list[str] = field(default_factory=list)
    # The outline of each model, by which a baseline follows its nodes.
    models: dict[str, list[str]] = field(default_factory=dict)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def note_runtime(self, runtime: str) -> None:
        taken = runtimes.locate(runtime)
        self.runtime, self.runtime_path = runtime, str(taken.folder)
        self.other_runtimes = [str(copy) for copy in runtimes.installations() if copy != taken]

    def note(self, facts: Facts) -> None:
        compilers = [*self.compiler.split("; "), facts.found.get("compiler", "")]
        vars(self).update(facts.found, compiler="; ".join(filter(None, dict.fromkeys(compilers))))
        for part, how in facts.emulated.items():
            if how not in self.emulated.get(part, ""):
                self.emulated[part] = "; ".join(filter(None, [self.emulated.get(part), how]))
        for warning in facts.warnings:
            self.warn(warning)


def this_machine() -> Environment:
    host = os.uname()
    emulated = {
        part: description
        for part in ("cpu", "gpu")
        if (description := os.environ.get(f"DELEGATE_CHECK_EMULATED_{part.upper()}"))
    }
    return Environment(
        tool=f"delegate-check {VERSION}",
        board=os.environ.get("DELEGATE_CHECK_BOARD") or host.nodename,
        cpu=emulated.get("cpu")
        or cpu(_text("/proc/cpuinfo"), _text("/proc/device-tree/model"))
        or host.machine,
        architecture=host.machine,
        os=system(_text("/etc/os-release"), f"{host.sysname} {host.release}"),
        python=platform.python_version(),
        emulated=emulated,
    )


def system(os_release: str, kernel: str) -> str:
    name = re.search('^PRETTY_NAME="?([^"\n]*)', os_release, re.MULTILINE)
    return f"{name[1]}, {kernel}" if name else kernel


def emulation(claimed: str, of_kernel: str) -> str:
    """QEMU's user mode changes what programs are, but not what the kernel says of itself."""
    # A 32-bit system on a 64-bit kernel is no emulation.
    is_arm = [name.startswith(("arm", "aarch64")) for name in (claimed, of_kernel or claimed)]
    return f"{claimed} emulated on {of_kernel}" if is_arm[0] != is_arm[1] else ""


def cpu(cpuinfo: str, model: str) -> str:
    """Arm's kernels give part numbers where x86's give a name, and the device tree the board."""
    facts = re.findall(r"^(model name|CPU part)\s*: (.*)", cpuinfo, re.MULTILINE)
    cores = [value if key == "model name" else f"{key} {value}" for key, value in facts]
    board = model.rstrip("\0\n")
    return ", ".join(filter(None, dict.fromkeys([board, *cores])))


def _text(path: str) -> str:
    return Path(path).read_text(errors="replace") if os.access(path, os.R_OK) else ""
