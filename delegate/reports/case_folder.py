"""A case on disk: its model, its inputs and its expected outputs."""

import zlib
from pathlib import Path

import numpy as np

from delegate.case import Case, Tensor
from delegate.files import naming

_LONGEST_NAME = 120


def folder_name(text: str) -> str:
    """One harmless path component. Where it loses anything, a checksum keeps it distinct."""
    name = "".join(c if c.isalnum() or c in "._=+-" else "-" for c in text).lstrip(".-")
    if name == text.replace("/", "-") and len(name.encode()) <= _LONGEST_NAME:
        return name
    start = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
    return f"{start}-{zlib.crc32(text.encode(errors='replace')):08x}"


def write(folder: Path, case: Case, model: bytes) -> None:
    """`input_N.npy` feeds the model's Nth input. `second_` files are for a second invoke."""
    fed = [tensor for tensor in case.operands if not (tensor.constant or tensor.variable)]
    with naming(folder, "write"):
        folder.mkdir(parents=True, exist_ok=True)
        for stale in ("input_*.npy", "expected_*.npy", "second_*.npy"):
            for file in folder.glob(stale):
                file.unlink()
        (folder / "model.tflite").write_bytes(model)
        for role, tensors in (("input", fed), ("expected", case.outputs)):
            for number, tensor in enumerate(tensors):
                _save(folder, f"{role}_{number}.npy", tensor)


def _save(folder: Path, name: str, tensor: Tensor) -> None:
    np.save(folder / name, tensor.data)
    if tensor.second is not None:
        np.save(folder / f"second_{name}", tensor.second)
