"""Reading what `--input` names: arrays, pictures, sound and raw bytes."""

import contextlib
import re
import tokenize
import warnings
import wave
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from delegate import limits
from delegate.case import Array
from delegate.errors import InputError
from delegate.files import naming

_PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
_RAW = (".bin", ".raw")
SUFFIXES = (".npy", ".npz", *_PICTURES, ".wav", *_RAW)
_UNREADABLE = (
    *(ValueError, EOFError, MemoryError, OverflowError, SyntaxError, TypeError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)
_HEADER_BYTES = 2**16
_LIMIT = f"over the limit of {limits.TENSOR_BYTES // limits.MIB} MiB"


class Given(NamedTuple):
    """The values for one input. A picture stays in its file until its size is known."""

    source: str
    kind: Literal["array", "picture", "sound", "bytes"]
    data: Array | Path
    # The input's name, where the file says it.
    name: str = ""
    # Of sound, in hertz.
    rate: int = 0


def in_folder(folder: Path) -> list[Path]:
    with naming(folder):
        files = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
        found = [path for path in files if path.suffix.lower() in SUFFIXES and path.is_file()]
    if not found:
        raise InputError(f"{folder}: it holds no file that ends in {', '.join(SUFFIXES)}")
    return found


def read(path: Path) -> list[Given]:
    suffix = path.suffix.lower()
    with naming(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: cannot read it: it is not a regular file")
        if path.stat().st_size > limits.TENSOR_BYTES + _HEADER_BYTES:
            raise InputError(f"{path}: it is {_LIMIT}")
        with path.open("rb") as file:
            is_numpy = file.read(6).startswith(
                b"\x93NUMPY" if suffix in _RAW else (b"\x93NUMPY", b"PK")
            )
        if is_numpy:
            return _arrays(path)
        if suffix in _PICTURES:
            return [Given(str(path), "picture", path)]
        if suffix == ".wav":
            return [_sound(path)]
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
            sizes = [member.file_size for member in loaded.zip.infolist()]
            if sum(sizes) > limits.TENSOR_BYTES + _HEADER_BYTES:
                raise InputError(f"{path}: its arrays are {_LIMIT}")
            names = ((key, "" if re.fullmatch(r"arr_\d+", key) else key) for key in loaded.files)
            return [Given(str(path), "array", np.asarray(loaded[key]), name) for key, name in names]
    except _UNREADABLE as error:
        raise InputError(f"{path}: cannot read it as arrays of numbers: {error}") from None


def _sound(path: Path) -> Given:
    """One channel, from -1 to 1."""
    try:
        with path.open("rb") as file, wave.open(file) as sound:
            channels, width, rate = sound.getparams()[:3]
            data = np.frombuffer(sound.readframes(sound.getnframes()), np.uint8)
        frames = data[: data.size - data.size % (channels * width)].reshape(-1, width)
        words = np.pad(frames, [(0, 0), (4 - width, 0)])
    except (wave.Error, EOFError, RuntimeError, ValueError) as error:
        cause = error or "it is cut short"
        raise InputError(f"{path}: cannot read it as a WAV file of PCM samples: {cause}") from None
    words[:, 3] ^= 0x80 * (width == 1)  # Only 8-bit samples are unsigned.
    samples = words.view("<i4").reshape(-1, channels) / 2**31
    return Given(str(path), "sound", samples.mean(axis=1), rate=rate)


def pixels(path: Path, height: int, width: int, channels: int) -> tuple[Array, str]:
    """A picture at this size, as bytes by row, column and channel; and the size that it had."""
    with _decoding(path):
        from PIL import Image, ImageOps

        with Image.open(path, formats=["PNG", "JPEG", "BMP"]) as stored:
            picture = ImageOps.exif_transpose(stored) or stored
        if picture.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them.
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        converted = picture.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])
        resized = converted.resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(resized).reshape(height, width, channels), "{}x{}".format(*picture.size)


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
        raise InputError(f"{path}: cannot read it as a PNG, JPEG or BMP picture: {error}") from None
