"""A test on disk: its model, its inputs and its expected outputs."""

import zlib
from pathlib import Path

import numpy as np

from delegate.check.test import Test
from delegate.files import naming
from delegate.graph import writer

_LONGEST_NAME = 120


def folder_name(text: str) -> str:
    """One harmless path component. Where it loses anything, a checksum keeps it distinct."""
    name = "".join(c if c.isalnum() or c in "._=+-" else "-" for c in text).lstrip(".-")
    if name == text.replace("/", "-") and len(name.encode()) <= _LONGEST_NAME:
        return name
    start = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
    return f"{start}-{zlib.crc32(text.encode(errors='replace')):08x}"


def prefix(invoke: int) -> str:
    """What the files of an invoke start with. Invokes count from 0 here, and from 1 in names."""
    return ("", "second_")[invoke] if invoke < 2 else f"invoke{invoke + 1}_"


def write(folder: Path, test: Test) -> None:
    """`input_N.npy` feeds the model's Nth input. Raises Unsupported."""
    model = writer.write(test.graph)
    with naming(folder, "write"):
        folder.mkdir(parents=True, exist_ok=True)
        for role in ("input", "expected", "tolerance"):
            for stale in folder.glob(f"*{role}_[0-9]*.npy"):
                stale.unlink()
        (folder / "model.tflite").write_bytes(model)
        for invoke, expected in enumerate(test.expected or ()):
            roles = {"input": test.graph.feeds(invoke), "expected": expected.outputs}
            for role, arrays in roles.items():
                for number, array in enumerate(arrays):
                    np.save(folder / f"{prefix(invoke)}{role}_{number}.npy", array)
