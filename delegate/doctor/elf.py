"""What a shared library's file and the dynamic loader say about it, without loading it."""

import os
import platform
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

_MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64", "EM_ARM": "arm", "EM_386": "x86"}
_ARM_SOFT_FLOAT = 0x200


class Header(NamedTuple):
    # Such as "aarch64, ELF 64-bit". A library loads only into a program with the same.
    target: str
    is_shared: bool
    is_whole: bool
    needed: list[str]
    loader: str


class Unmet(NamedTuple):
    libraries: list[str]
    # For each library that is too old, by its path, the newest symbol version that it lacks.
    versions: dict[str, str]


def read_header(path: str) -> Header | None:
    """None if the file is not ELF."""
    with open(path, "rb") as file:
        try:
            elf = ELFFile(file)
        except ELFError:
            return None
        machine = _MACHINES.get(elf["e_machine"], str(elf["e_machine"]))
        if machine == "arm" and elf["e_flags"] & _ARM_SOFT_FLOAT:
            machine = "arm (soft-float)"
        header = Header(
            f"{machine}, ELF {elf.elfclass}-bit", elf["e_type"] == "ET_DYN", False, [], ""
        )
        size = os.fstat(file.fileno()).st_size
        try:
            parts: list[Any] = list(elf.iter_segments())
            if any(part["p_offset"] + part["p_filesz"] > size for part in parts):
                return header
            dynamic = [part for part in parts if part["p_type"] == "PT_DYNAMIC"]
            needed = [tag.needed for part in dynamic for tag in part.iter_tags("DT_NEEDED")]
            loaders = [part.get_interp_name() for part in parts if part["p_type"] == "PT_INTERP"]
        except ELFError:
            return header
        return header._replace(is_whole=True, needed=needed, loader="".join(loaders))


def own_header() -> Header:
    """Python's, and not the kernel's: many boards run a 32-bit system on a 64-bit kernel."""
    header = read_header(sys.executable)
    if header is None:
        raise OSError(f"{sys.executable} is not an ELF program")
    return header


def unmet_needs(path: str) -> Unmet:
    """All of them, where dlopen() names only the first. It is what ldd does, which boards lack."""
    if platform.libc_ver()[0] != "glibc":
        return Unmet([], {})
    listing = subprocess.run(
        [own_header().loader, path],
        env=os.environ | {"LD_TRACE_LOADED_OBJECTS": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ).stdout
    libraries = re.findall(r"^\s*(.+) => not found", listing, re.MULTILINE)
    versions = re.findall(r"(\S+): version `(\S+)' not found", listing)
    versions.sort(key=lambda pair: [int(number) for number in re.findall(r"\d+", pair[1])])
    return Unmet(list(dict.fromkeys(libraries)), dict(versions))


def usual_folders() -> list[Path]:
    """Where to look for a library that the loader would not take, and so did not name."""
    multiarch = sysconfig.get_config_var("MULTIARCH") or ""
    folders = [
        *filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")),
        *(
            f"{root}/lib{end}"
            for root in ("/usr/local", "/usr", "")
            for end in (f"/{multiarch}", "64", "")
        ),
    ]
    return list(dict.fromkeys(map(Path, folders)))
