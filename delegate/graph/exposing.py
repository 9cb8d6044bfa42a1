"""A model in which inner tensors are outputs, and all else is as it was.

Asking TFLite 2.14 to preserve all tensors is not enough: ADD, MUL and others still write over
their input. They never do when their result is an output of the graph.
"""

import contextlib
import mmap
import os
import shutil
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from delegate.files import needing_scratch_space, scratch_file
from delegate.graph.flat import File, Table
from delegate.graph.graph import Graph
from delegate.graph.patching import patch

# Of a flatbuffer's offsets. Up to there weights keep their places, so a board has them already.
_WITHIN_REACH = 2**31 - 2**24


@contextlib.contextmanager
def with_outputs(graph: Graph, outputs: Sequence[int]) -> Iterator[Graph]:
    """A graph that runs from its file gets a copy of that, which lasts as long as the block."""
    exposed = replace(graph, outputs=outputs, answered=False)
    if not graph.file:
        yield exposed
        return
    with scratch_file() as copy:
        path = f"/proc/self/fd/{copy.fileno()}"
        with needing_scratch_space():
            if os.path.getsize(graph.file) < _WITHIN_REACH:
                shutil.copyfile(graph.file, path)
                _set_outputs(path, graph.number, graph.positions(outputs))
            else:
                patch(Path(graph.file), Path(path), {}, {graph.number: graph.positions(outputs)})
        yield replace(exposed, file=path)


def _set_outputs(path: str, subgraph: int, outputs: Sequence[int]) -> None:
    with open(path, "r+b") as copy:
        with mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) as data:
            file = File(data)
            table = Table(file, "Model", file.follow(0)).tables("Subgraphs", "SubGraph")[subgraph]
            end = len(data) + -len(data) % 4
        if table.has("Outputs"):
            # Offsets lead forwards, so the new list can go at the end.
            copy.seek(end)
            copy.write(struct.pack(f"<I{len(outputs)}i", len(outputs), *outputs))
            copy.seek(table.place("Outputs"))
            copy.write(struct.pack("<I", end - table.place("Outputs")))
