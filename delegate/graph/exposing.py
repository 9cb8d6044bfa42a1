"""A model in which inner tensors are outputs, and all else is as it was.

Asking TFLite 2.14 to preserve all tensors is not enough: ADD, MUL and others still write over
their input. They never do when their result is an output of the graph.
"""

import contextlib
import mmap
import os
import shutil
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from delegate.files import needing_scratch_space, scratch_file
from delegate.graph import writer
from delegate.graph.flat import File, Table
from delegate.graph.graph import Graph
from delegate.graph.patching import patch
from delegate.graph.schema import ALIGNMENT

# Of a flatbuffer's offsets. Up to there weights keep their places, so a board has them already.
_WITHIN_REACH = 2**31 - 2**24


@contextlib.contextmanager
def with_outputs(graph: Graph, outputs: Sequence[int]) -> Iterator[Graph]:
    """A graph that runs from its file gets a copy of that, which lasts as long as the block."""
    exposed = replace(graph, outputs=outputs, answered=False)
    if not graph.file:
        yield exposed
        return
    # LiteRT's CompiledModel refuses a signature that lacks an output of its subgraph.
    names = {number: name for name, number in graph.output_names.items()}
    named = {names.get(n, f"tensor {n}"): n for n in graph.positions(outputs)}
    with scratch_file() as copy:
        path = f"/proc/self/fd/{copy.fileno()}"
        with needing_scratch_space():
            if os.path.getsize(graph.file) < _WITHIN_REACH:
                shutil.copyfile(graph.file, path)
                _set_outputs(path, graph.number, named)
            else:
                patch(Path(graph.file), Path(path), {}, {graph.number: named})
        yield replace(exposed, file=path)


def _set_outputs(path: str, subgraph: int, outputs: Mapping[str, int]) -> None:
    with open(path, "r+b") as copy:
        with mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) as data:
            model = Table(file := File(data), "Model", file.follow(0))
            lists = [(model.tables("Subgraphs", "SubGraph")[subgraph], writer.indices(outputs))]
            for signature in model.tables("SignatureDefs", "SignatureDef"):
                if signature.scalar("SubgraphIndex") == subgraph:
                    lists.append((signature, writer.tensor_maps(outputs)))
        for table, value in (pair for pair in lists if pair[0].has("Outputs")):
            # Offsets lead forwards, so the new list can go at the end.
            copy.write(bytes(-copy.seek(0, os.SEEK_END) % ALIGNMENT))
            end, appended = copy.tell(), writer.flatbuffer(value)
            copy.write(appended)
            copy.seek(place := table.place("Outputs"))
            copy.write(struct.pack("<I", end + File(appended).follow(0) - place))
