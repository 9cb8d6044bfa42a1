"""Fitting what the user gave to one input of a model, and saying what that took."""

import math
from pathlib import Path

import numpy as np

from delegate import limits
from delegate.case import Array
from delegate.graph import metadata
from delegate.graph.graph import TensorSpec
from delegate.sources.model import input_files
from delegate.sources.model.feeding import Feeding
from delegate.sources.model.input_files import Given

_CHANNELS = (1, 3, 4)


class Misfit(Exception):
    """The message completes "the input needs float32[2], ..."."""


def suits(given: Given, spec: TensorSpec) -> bool:
    """Whether an input is of the form that a picture or a sound needs."""
    if spec.dtype is None or not (
        spec.dtype.kind == "f" or spec.scales or spec.dtype.itemsize <= 2
    ):
        return False
    if given.kind == "picture":
        return _layout(spec) is not None and spec.dtype.kind != "b"
    return sum(extent > 1 for extent in spec.shape) == 1 and spec.dtype.kind != "b"


def fitted(
    given: Given, spec: TensorSpec, feeding: Feeding, wish: metadata.Input
) -> tuple[Array, str]:
    """The values, and what was done to them if anything was. Raises Misfit or Unsupported."""
    data = given.data
    if isinstance(data, Path) and given.kind == "picture":
        return _picture(data, spec, feeding.pixel_range, wish)
    if isinstance(data, Path):
        return _sound(data, feeding.sample_rate or wish.sample_rate or None, spec)
    if given.kind == "bytes":
        size = math.prod(spec.shape) * (spec.dtype.itemsize if spec.dtype else 0)
        if data.size != size or spec.dtype is None:
            raise Misfit(f"which is {size:,} bytes, not {data.size:,}")
        return data.view(spec.dtype).reshape(spec.shape), f"read as raw {spec}"
    wanted = spec.shape_signature or spec.shape
    fits = len(wanted) == data.ndim and all(
        extent in (-1, actual) for extent, actual in zip(wanted, data.shape, strict=True)
    )
    if fits and spec.dtype is not None:
        limits.check_tensor(data.shape, data.itemsize)
        if data.dtype.name == spec.element:
            return np.array(data, spec.dtype, order="C"), ""
        if data.dtype.kind == "f" and spec.scales and spec.dtype.kind in "iu":
            return _stored(data, spec)
    raise Misfit(f"not {data.dtype.name}{list(data.shape)}")


def _stored(values: Array, spec: TensorSpec) -> tuple[Array, str]:
    """Real values in the input's type."""
    assert spec.dtype is not None
    if spec.dtype.kind == "f":
        return np.array(values, spec.dtype, order="C"), ""
    if np.isnan(values).any():
        raise Misfit("and NaN cannot be quantised")
    bounds, note = np.iinfo(spec.dtype), ""
    if spec.scales:
        scale, zero_point = spec.scales.scale[0], spec.scales.zero_point[0]
        note = f"quantised with scale {scale!s} and zero point {zero_point}"
        with np.errstate(all="ignore"):
            values = np.nan_to_num(values.astype(np.float64) / float(scale)) + zero_point
    steps = np.rint(values)
    if ((steps < bounds.min - 1) | (steps > bounds.max + 1)).any():
        note = ", ".join(filter(None, [note, "CLIPPED to the type's range"]))
    return np.array(steps.clip(bounds.min, bounds.max), spec.dtype, order="C"), note


def _layout(spec: TensorSpec) -> tuple[int, int, int, bool] | None:
    """The height, the width, the channels, and whether those come first."""
    shape = spec.shape
    if len(shape) in (3, 4) and shape[-1] in _CHANNELS and min(shape[-3:-1]) > 1:
        return shape[-3], shape[-2], shape[-1], False
    if len(shape) in (3, 4) and shape[-3] in _CHANNELS and min(shape[-2:]) > 1:
        return shape[-2], shape[-1], shape[-3], True
    return None


def _picture(
    path: Path, spec: TensorSpec, pixel_range: tuple[float, float] | None, wish: metadata.Input
) -> tuple[Array, str]:
    layout = _layout(spec)
    assert layout
    assert spec.dtype is not None
    height, width, channels, channels_first = layout
    data, steps = input_files.pixels(path, height, width, channels)
    steps.append({1: "as grey", 3: "as RGB", 4: "as RGBA"}[channels])
    has_scaling = {len(wish.mean), len(wish.deviation)} <= {1, channels} and all(wish.deviation)
    # Google's task libraries give a uint8 input the pixels as they are, whatever the metadata says.
    if has_scaling and not pixel_range and spec.element != "uint8":
        mean, deviation = (",".join(f"{n:g}" for n in each) for each in wish[:2])
        steps.append(f"less {mean} and divided by {deviation}, as the model's metadata says")
        values, note = _stored((data - np.array(wish.mean)) / np.array(wish.deviation), spec)
    elif spec.dtype.itemsize == 1 and not pixel_range:
        low = np.iinfo(spec.dtype).min
        values, note = data.astype(np.int16) + low, f"pixels stored as {low} to {low + 255}"
    else:
        start, end = pixel_range or (0, 1)
        steps.append(f"pixels scaled to {start:g} to {end:g}")
        values, note = _stored(start + data * ((end - start) / 255), spec)
    values = np.broadcast_to(np.moveaxis(values, -1, 0) if channels_first else values, spec.shape)
    return np.array(values, spec.dtype, order="C"), ", ".join(filter(None, [*steps, note]))


def _sound(path: Path, rate: int | None, spec: TensorSpec) -> tuple[Array, str]:
    assert spec.dtype is not None
    count, scaling = math.prod(spec.shape), "scaled to -1 to 1"
    samples, own, goes_on = input_files.sound(path, count, rate)
    length = "cut" if goes_on else "padded with silence" if samples.size < count else ""
    how = (
        f"resampled from {own:,} to {rate:,} Hz"
        if rate and rate != own
        else f"at its own {own:,} Hz"
    )
    how += "" if rate else " (--sample-rate gives the model's)"
    samples = np.pad(samples[:count], (0, max(0, count - samples.size))).reshape(spec.shape)
    if spec.dtype.kind != "f" and not spec.scales:
        bounds = np.iinfo(spec.dtype)
        samples = (samples + 1) * 2 ** (bounds.bits - 1) + bounds.min
        scaling = f"as {bounds.bits}-bit samples"
    values, note = _stored(samples, spec)
    steps = [f"one channel {how}", length and f"{length} to {count:,} samples"]
    return values, ", ".join(filter(None, [*steps, scaling, note]))
