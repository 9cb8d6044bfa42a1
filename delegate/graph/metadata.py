"""What a model's TFLITE_METADATA says of its inputs and its classes."""

import contextlib
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from delegate import limits
from delegate.errors import InputError
from delegate.graph import reader
from delegate.graph.flat import Damaged, File, Table, fields

NAME = b"TFLITE_METADATA"
# Members of the unions and enums of TFLite Support's metadata_schema.fbs.
_NORMALIZATION, _AUDIO, _LABELS = 1, 4, (2, 3)


_MODEL = fields(subgraphs=(3, "*"))
_SUBGRAPH = fields(inputs=(2, "*"), outputs=(3, "*"))
_TENSOR = fields(content=(3, ""), units=(4, "*"), files=(6, "*"))
_UNION = fields(type=(0, "B"), value=(1, ""))
_SCALING = fields(mean=(0, "*"), deviation=(1, "*"))
_SOUND = fields(rate=(0, "I"))
_FILE = fields(name=(0, ""), type=(2, "b"))


class Input(NamedTuple):
    # A pixel becomes (pixel - mean) / deviation. Each has one number, or one for each channel.
    mean: Sequence[float] = ()
    deviation: Sequence[float] = ()
    sample_rate: int = 0


class Metadata(NamedTuple):
    inputs: Sequence[Input] = ()
    # Of the first output that has any.
    labels: Sequence[str] = ()

    def of_input(self, place: int) -> Input:
        return self.inputs[place] if 0 <= place < len(self.inputs) else Input()


def read(path: Path) -> Metadata:
    """Raises InputError."""
    if not (data := reader.metadata(path, NAME)):
        return Metadata()
    try:
        file = File(data)
        for subgraph in Table(file, _MODEL, file.follow(0)).tables("subgraphs", _SUBGRAPH):
            inputs, outputs = (subgraph.tables(side, _TENSOR) for side in ("inputs", "outputs"))
            listed = (each for output in outputs for each in output.tables("files", _FILE))
            names = [each.raw("name") for each in listed if each.scalar("type") in _LABELS]
            return Metadata(list(map(_input, inputs)), _labels(path, names[0]) if names else ())
    except Damaged as problem:
        raise InputError(f"{path}: its metadata is damaged: {problem}") from None
    return Metadata()


def _input(tensor: Table) -> Input:
    found = Input()
    for unit in tensor.tables("units", _UNION):
        if unit.scalar("type") == _NORMALIZATION and (scaling := unit.table("value", _SCALING)):
            found = Input(*(scaling.array(name, "f").tolist() for name in _SCALING))
    content = tensor.table("content", _UNION)
    if content and content.scalar("type") == _AUDIO and (sound := content.table("value", _SOUND)):
        found = found._replace(sample_rate=sound.scalar("rate"))
    return found


def _labels(path: Path, name: bytes) -> list[str]:
    """They are in a zip at the end of the file, which some tools drop."""
    unreadable = zipfile.BadZipFile, KeyError, zlib.error, NotImplementedError, RuntimeError
    with (
        contextlib.suppress(*unreadable),
        zipfile.ZipFile(path) as archive,
        archive.open(name.decode(errors="replace")) as file,
    ):
        return file.read(limits.FILE_BYTES).decode("utf-8-sig", "replace").splitlines()
    return []
