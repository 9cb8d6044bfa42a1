"""Tensors' values in a temporary file, so that a job carries only their places."""

import contextlib

from delegate.case import Array
from delegate.files import needing_scratch_space, scratch_path
from delegate.graph.graph import Stored


class Store:
    """It lasts until `resources` is closed. The main process and one worker take turns at it."""

    def __init__(self, resources: contextlib.ExitStack) -> None:
        self._path = str(scratch_path(resources))

    def put(self, value: Array) -> Stored:
        with needing_scratch_space(), open(self._path, "ab") as file:
            place = Stored(self._path, file.tell(), value.nbytes, value.shape)
            file.write(value.data if value.flags.c_contiguous and value.size else value.tobytes())
        return place
