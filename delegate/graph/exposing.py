"""A copy of a model file in which inner tensors are outputs, and all else is as it was.

Asking TFLite 2.14 to preserve all tensors is not enough: ADD, MUL and others still write over
their input. They never do when their result is an output of the graph.
"""

import mmap
import shutil
import struct
from collections.abc import Sequence
from pathlib import Path

from delegate.graph.flat import File, Table


def copy_with_outputs(source: str, target: Path, outputs: Sequence[int]) -> None:
    shutil.copyfile(source, target)
    with target.open("r+b") as copy:
        with mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) as data:
            file = File(data)
            main = Table(file, "Model", file.follow(0)).tables("Subgraphs", "SubGraph")[0]
            end = len(data) + -len(data) % 4
        if main.has("Outputs"):
            # Offsets lead forwards, so the new list can go at the end.
            copy.seek(end)
            copy.write(struct.pack(f"<I{len(outputs)}i", len(outputs), *outputs))
            copy.seek(main.place("Outputs"))
            copy.write(struct.pack("<I", end - main.place("Outputs")))
