"""The models in a user's file: itself, or those in a bundle of MediaPipe or of LiteRT-LM."""

import contextlib
import io
import mmap
import os
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, NamedTuple

from delegate import limits
from delegate.errors import InputError, Unsupported
from delegate.files import naming, needing_scratch_space, scratch_path
from delegate.graph import patching, reader
from delegate.graph.flat import Damaged, File, Table, fields
from delegate.graph.graph import Stored

SUFFIXES = (".tflite", ".task", ".litertlm")
_LITERT_LM = b"LITERTLM"
# From LiteRT-LM's litertlm_header_schema.fbs, and the layout that its builder writes.
_HEADER_END, _HEADER, _BLOCK = 24, 32, 16 * 1024
_MODEL, _WEIGHTS, _TEXT = 3, 7, 9
_ROOT, _SECTIONS = fields(sections=(1, "")), fields(objects=(0, "*"))
_SECTION = fields(items=(0, "*"), begin=(1, "Q"), end=(2, "Q"), kind=(3, "B"))
_ITEM, _VALUE = fields(key=(0, ""), type=(1, "B"), value=(2, "")), fields(text=(0, ""))
# MediaPipe maps a zip's members in place, and a bundle may hold other bundles.
_ALIGNMENT, _DEEPEST = 64, 3
_BAD_ZIP = zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, EOFError


class ModelFile(NamedTuple):
    # A plain .tflite file, which may be a temporary one.
    path: Path
    # The file that the user named, and the model's name in it if that is a bundle.
    source: Path
    member: str = ""
    # MediaPipe Tasks loads it.
    is_task: bool = False
    # The other files that its weights were in.
    weights: tuple[Path, ...] = ()

    @property
    def stem(self) -> str:
        member = self.member.removesuffix(".tflite").replace(".task/", ".")
        return f"{self.source.stem}.{member}" if member else self.source.stem

    def __str__(self) -> str:
        return f"{self.source} ({self.member})" if self.member else str(self.source)

    @contextlib.contextmanager
    def named(self) -> Iterator[None]:
        """Errors speak of it, and not of a temporary file."""
        try:
            yield
        except InputError as error:
            raise InputError(str(error).replace(str(self.path), str(self))) from None


class _Section(NamedTuple):
    name: str
    kind: int
    data: Stored
    # Where the header says where it begins and ends.
    places: tuple[int, int]


def models_in(path: Path, resources: contextlib.ExitStack) -> list[ModelFile]:
    """They last until `resources` is closed. Raises InputError."""
    start = b""
    with naming(path):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(8)
    try:
        if start == _LITERT_LM:
            found = list(_of_litert_lm(path, resources))
        elif start and not _is_model(start) and zipfile.is_zipfile(path):
            found = list(_of_zip(path, path, "", resources))
        else:
            return [_with_weights(ModelFile(path, path), None, resources)]
    except (Damaged, *_BAD_ZIP) as problem:
        raise InputError(f"{path}: the bundle is truncated or damaged: {problem}") from None
    if not found:
        raise InputError(f"{path}: not a TFLite model, and it holds none")
    return found


def _is_model(start: bytes) -> bool:
    return start[4:8] == b"TFL3"


def _with_weights(
    model: ModelFile, section: Stored | None, resources: contextlib.ExitStack
) -> ModelFile:
    """No interpreter reads weights from another file, so it gets a copy that holds them."""
    weights = {}
    with model.named():
        external = reader.external_buffers(model.path)
    for number, (name, offset, size, _) in external.items():
        file = model.source.parent / Path(name).name
        with naming(file):
            whole = section or Stored(str(file), 0, file.stat().st_size)
        if offset + size > whole.size:
            raise InputError(f"{whole.path}: it lacks some of the weights of {model}")
        weights[number] = Stored(whole.path, whole.offset + offset, size)
    if not weights:
        return model
    try:
        with needing_scratch_space():
            patching.patch(model.path, joined := scratch_path(resources), {}, weights=weights)
    except Unsupported as problem:
        raise InputError(f"{model}: {problem}") from None
    files = dict.fromkeys(Path(each.path) for each in weights.values())
    return model._replace(path=joined, weights=tuple(files))


def _sections(path: Path) -> list[_Section]:
    with path.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as data:
        whole = File(data)
        end = whole.number("Q", _HEADER_END)
        header = File(data[_HEADER : min(end, limits.FILE_BYTES)])
        listed = Table(header, _ROOT, header.follow(0)).table("sections", _SECTIONS)
        found: list[_Section] = []
        for table in listed.tables("objects", _SECTION) if listed else ():
            begin, stop, kind = map(table.scalar, ("begin", "end", "kind"))
            whole.check(begin, stop - begin)
            if not end <= begin <= stop:
                raise Damaged("a section has no place in it")
            items = (item for item in table.tables("items", _ITEM) if item.scalar("type") == _TEXT)
            types = (i.table("value", _VALUE) for i in items if i.raw("key") == b"model_type")
            name = next((t.raw("text").decode(errors="replace") for t in types if t), "model")
            if any((each.name, each.kind) == (name, kind) for each in found):
                name = f"{name}-{len(found)}"
            places = _HEADER + table.place("begin"), _HEADER + table.place("end")
            found.append(_Section(name, kind, Stored(str(path), begin, stop - begin), places))
        return found


def _of_litert_lm(path: Path, resources: contextlib.ExitStack) -> Iterator[ModelFile]:
    sections = _sections(path)
    weights = {each.name: each.data for each in sections if each.kind == _WEIGHTS}
    for name, _, data, _ in (each for each in sections if each.kind == _MODEL):
        with needing_scratch_space():
            (copy := scratch_path(resources)).write_bytes(data.mapped().data)
        yield _with_weights(ModelFile(copy, path, name), weights.get(name), resources)


def _of_zip(
    path: Path, source: Path, inside: str, resources: contextlib.ExitStack
) -> Iterator[ModelFile]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MEMORY:
            raise InputError(f"{source}: it unpacks to more than this machine's memory")
        for member in archive.infolist():
            with archive.open(member) as file:
                is_model, name = _is_model(file.read(8)), inside + member.filename
                if not (is_model or (name.endswith(".task") and name.count(".task") < _DEEPEST)):
                    continue
                file.seek(0)
                with needing_scratch_space(), (copy := scratch_path(resources)).open("wb") as own:
                    shutil.copyfileobj(file, own)
            if is_model:
                yield ModelFile(copy, source, name, is_task=True)
            else:
                yield from _of_zip(copy, source, f"{name}/", resources)


def write(source: Path, models: Mapping[str, Path], file: IO[bytes]) -> None:
    """The user's file again, with these files in the place of the members that they name."""
    with source.open("rb") as old:
        if "" in models or not models:
            with models.get("", source).open("rb") as model:
                shutil.copyfileobj(model, file)
        elif old.read(8) == _LITERT_LM:
            _write_litert_lm(source, models, file)
        else:
            _write_zip(old, "", models, file)


def _write_litert_lm(source: Path, models: Mapping[str, Path], file: IO[bytes]) -> None:
    sections = _sections(source)
    file.write(Stored(str(source), 0, min(each.data.offset for each in sections)).mapped().data)
    for name, kind, data, places in sections:
        if kind == _MODEL and name in models:
            data = Stored(str(models[name]), 0, os.path.getsize(models[name]))
        file.write(bytes(-file.seek(0, os.SEEK_END) % _BLOCK))
        begin = file.tell()
        file.write(data.mapped().data)
        for place, offset in zip(places, (begin, begin + data.size), strict=True):
            file.seek(place)
            file.write(struct.pack("<Q", offset))


def _write_zip(old: IO[bytes], inside: str, models: Mapping[str, Path], file: IO[bytes]) -> None:
    with zipfile.ZipFile(old) as archive, zipfile.ZipFile(file, "w") as new:
        for member in archive.infolist():
            name, own = inside + member.filename, zipfile.ZipInfo(member.filename, member.date_time)
            content: IO[bytes] = models[name].open("rb") if name in models else archive.open(member)
            if any(each.startswith(f"{name}/") for each in models):
                _write_zip(content, f"{name}/", models, content := io.BytesIO())
            own.file_size = content.seek(0, os.SEEK_END)
            content.seek(0)
            # An extra field of padding, under the id that Android's zipalign uses.
            own.CRC, is_large = 0, own.file_size > 2**30
            padding = -(file.tell() + len(own.FileHeader(is_large)) + 4) % _ALIGNMENT
            own.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            with content, new.open(own, "w", force_zip64=is_large) as target:
                shutil.copyfileobj(content, target)
