"""Reading what `--input` names: arrays, pictures, sound and raw bytes."""

import contextlib
import math
import re
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from delegate import limits
from delegate.case import Array
from delegate.errors import InputError
from delegate.files import naming, visible_files

_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff")
_SOUNDS = (".wav", ".flac")
_RAW = (".bin", ".raw")
SUFFIXES = (".npy", ".npz", *_PICTURES, *_SOUNDS, *_RAW)
_UNREADABLE = (
    *(ValueError, EOFError, MemoryError, OverflowError, SyntaxError, TypeError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)
_HEADER_BYTES = 2**16
_LIMIT = f"over the limit of {limits.TENSOR_BYTES // limits.MIB} MiB"


class Given(NamedTuple):
    """The values for one input. A picture or a sound stays in its file until its size is known."""

    source: str
    kind: Literal["array", "picture", "sound", "bytes"]
    data: Array | Path
    # The input's name, where the file says it.
    name: str = ""


def in_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """The inputs in it and in its subfolders, and its other files."""
    files = list(visible_files(folder))
    if not (found := [path for path in files if path.suffix.lower() in SUFFIXES]):
        raise InputError(f"{folder}: it holds no file that ends in {', '.join(SUFFIXES)}")
    return found, [path for path in files if path.suffix.lower() not in SUFFIXES]


def read(path: Path) -> list[Given]:
    suffix = path.suffix.lower()
    with naming(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: cannot read it: it is not a regular file")
        if suffix not in _SOUNDS and path.stat().st_size > limits.TENSOR_BYTES + _HEADER_BYTES:
            raise InputError(f"{path}: it is {_LIMIT}")
        with path.open("rb") as file:
            is_numpy = file.read(6).startswith(
                b"\x93NUMPY" if suffix in _RAW else (b"\x93NUMPY", b"PK")
            )
        if is_numpy:
            return _arrays(path)
        if suffix in _PICTURES:
            return [Given(str(path), "picture", path)]
        if suffix in _SOUNDS:
            return [Given(str(path), "sound", path)]
        if suffix in _RAW:
            return [Given(str(path), "bytes", np.fromfile(path, np.uint8))]
    raise InputError(
        f"{path}: not a NumPy file; write it with numpy.save or savez, "
        f"or give a file that ends in {', '.join(SUFFIXES[2:])}"
    )


def _arrays(path: Path) -> list[Given]:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return [Given(str(path), "array", np.array(loaded))]
        with loaded:
            if not loaded.files:
                raise InputError(f"{path}: it holds no array")
            sizes = [member.file_size for member in loaded.zip.infolist()]
            if sum(sizes) > limits.TENSOR_BYTES + _HEADER_BYTES:
                raise InputError(f"{path}: its arrays are {_LIMIT}")
            names = ((key, "" if re.fullmatch(r"arr_\d+", key) else key) for key in loaded.files)
            return [Given(str(path), "array", np.asarray(loaded[key]), name) for key, name in names]
    except _UNREADABLE as error:
        raise InputError(f"{path}: cannot read it as arrays of numbers: {error}") from None


def sound(path: Path, count: int, rate: int | None) -> tuple[Array, int, bool]:
    """One channel from -1 to 1, at this rate or else its own, and of at most `count` samples.

    Also its own rate, and whether it goes on.
    """
    try:
        import soundfile
        import soxr
    except (ImportError, OSError):
        raise InputError(f"{path}: reading sound needs: pip install soundfile soxr") from None
    try:
        with naming(path), path.open("rb") as raw, soundfile.SoundFile(raw) as file:
            own = file.samplerate
            needed = math.ceil(count * own / (rate or own))
            # A little more, so that the filter does not meet an end.
            frames = file.read(min(needed + 1024, limits.TENSOR_BYTES // 8), always_2d=True)
    except soundfile.SoundFileError as error:
        cause = getattr(error, "error_string", error)
        raise InputError(f"{path}: cannot read it as a WAV or FLAC file: {cause}") from None
    if not len(frames):
        raise InputError(f"{path}: it holds no sound")
    samples = frames.mean(axis=1)
    samples = soxr.resample(samples, own, rate) if rate and rate != own else samples
    return samples[:count], own, len(frames) > needed


def pixels(path: Path, height: int, width: int, channels: int) -> tuple[Array, list[str]]:
    """A picture at this size, as bytes by row, column and channel; and what that took."""
    with _decoding(path):
        from PIL import Image, ImageOps

        with Image.open(path, formats=["PNG", "JPEG", "BMP", "WEBP", "TIFF"]) as stored:
            picture = ImageOps.exif_transpose(stored) or stored
        if picture.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them.
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        steps = []
        if channels < 4 and picture.has_transparency_data:
            coloured = picture.convert("RGBA")
            if np.asarray(coloured)[..., 3].min() < 255:
                picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), coloured)
                steps.append("put on white, as it is transparent")
        if picture.size != (width, height):
            steps.append(
                "resized from {}x{} to {}x{} (bilinear)".format(*picture.size, width, height)
            )
        converted = picture.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])
        resized = converted.resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(resized).reshape(height, width, channels), steps


@contextlib.contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        from PIL import Image
    except ImportError:
        raise InputError(f"{path}: reading pictures needs Pillow: pip install pillow") from None
    too_large = (Image.DecompressionBombError, Image.DecompressionBombWarning)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            yield
    except (OSError, ValueError, SyntaxError, *too_large) as error:
        raise InputError(f"{path}: cannot read it as a picture: {error}") from None
