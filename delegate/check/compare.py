"""Comparing one output with what was expected."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from delegate.case import Array, Tolerance
from delegate.results.reasons import Note, Reason, Symptom
from delegate.results.result import Difference

_WINDOW = 48
# Symptoms so particular that they point to one cause, whichever operator shows them.
TELLING_SYMPTOMS = (Symptom.LOST_SIGN, Symptom.CLAMPED, Symptom.ROUNDED)
# Symptoms that one fault shows by turns, depending on what it happens to read or skip.
VAGUE_SYMPTOMS = (Symptom.WRONG_VALUES, Symptom.ZEROS, Symptom.NOT_WRITTEN)
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_FILL_BITS = {size: dtype.type(0x40 << 8 * (size - 1) | 0x15) for size, dtype in _UNSIGNED.items()}


class Mismatch(NamedTuple):
    """`symptom` is the same for outputs that look wrong in the same way."""

    symptom: Symptom
    note: Note
    difference: Difference | None = None

    def withheld(self) -> "Mismatch":
        """Without the values themselves."""
        if not self.difference:
            return self
        facts = {k: v for k, v in self.note.facts.items() if k not in ("expected", "actual")}
        blank = ("",) * len(self.difference.window_differs)
        difference = replace(
            self.difference, expected="", actual="", window_expected=blank, window_actual=blank
        )
        return Mismatch(self.symptom, replace(self.note, facts=facts), difference)


def fill_for(expected: Array) -> Array:
    """What an output holds before invoke: far from the right answer in every element.

    Flipping the second-highest bit changes a float's exponent or moves an integer by a quarter
    of its range. Some low bits flip too, or 2.0 would turn into the zero that faults return.
    """
    if expected.dtype.kind == "b":
        return np.asarray(~expected)
    if expected.dtype.kind == "c":
        return np.asarray(-1 - 2 * abs(expected), expected.dtype)
    size = expected.itemsize
    return np.asarray(expected.view(_UNSIGNED[size]) ^ _FILL_BITS[size]).view(expected.dtype)


def identical(expected: Array, actual: Array) -> bool:
    return (
        expected.shape == actual.shape
        and expected.dtype == actual.dtype
        and expected.tobytes() == actual.tobytes()
    )


def largest(values: Array) -> float:
    """The largest magnitude that is finite."""
    magnitudes = np.abs(_widened(values))
    return float(magnitudes.max(initial=0, where=np.isfinite(values)))


def _widened(values: Array) -> Array:
    """In double precision. Correct kernels may clamp infinity to the largest float."""
    with np.errstate(all="ignore"):
        wide = values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)
    if values.dtype.kind != "f":
        return wide
    most = float(np.finfo(values.dtype).max)
    return np.asarray(np.minimum(np.maximum(wide, -most), most))


def errors(expected: Array, actual: Array) -> Array:
    """Each element's distance. What has no size, such as a NaN for a number, counts as total."""
    if (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        return np.full(expected.shape, largest(expected) or 1.0)
    wanted, got = _widened(expected), _widened(actual)
    with np.errstate(all="ignore"):
        gaps = np.asarray(np.abs(wanted - got))
    if np.isfinite(gaps).all():
        return gaps
    total = np.where(np.isnan(wanted) & np.isnan(got), 0, largest(expected) or 1.0)
    return np.where(np.isfinite(gaps), gaps, total)


def allowed_error(values: Array, tolerance: Tolerance | None) -> Array:
    """How far each element may be off, where the larger of expected and actual is `values`."""
    absolute, relative = tolerance or (0, 0)
    if tolerance and values.dtype.kind == "f":  # Correct kernels may flush denormals.
        absolute = np.maximum(absolute, float(np.finfo(values.dtype).tiny))
    with np.errstate(all="ignore"):
        return np.asarray(absolute + relative * np.fmax(np.abs(_widened(values)), 0))


def differs(expected: Array, actual: Array, tolerance: Tolerance | None) -> Array:
    """For two arrays of one form, the elements that disagree, flat. None demands the same bits."""
    if tolerance is None or expected.dtype.kind == "b":
        ours, theirs = (array.ravel().view(np.uint8) for array in (expected, actual))
        if expected.dtype.kind == "b":
            return np.asarray((ours != 0) != (theirs != 0))
        return np.asarray((ours != theirs).reshape(-1, expected.itemsize).any(axis=1))
    if expected.dtype.kind in "iu" and not (np.any(tolerance.absolute) or tolerance.relative):
        return np.ravel(expected != actual)
    wanted, got = _widened(expected), _widened(actual)
    with np.errstate(all="ignore"):
        allowed = allowed_error(np.where(abs(got) > abs(wanted), actual, expected), tolerance)
        agree = (np.abs(wanted - got) <= allowed) | (np.isnan(wanted) & np.isnan(got))
    return np.ravel(~agree)


def compare(
    expected: Array,
    actual: Array,
    tolerance: Tolerance | None,
    unspecified: Array | None = None,
    output: int = 0,
) -> Mismatch | None:
    if expected.dtype != actual.dtype:
        types = {"expected": str(expected.dtype), "actual": str(actual.dtype)}
        return Mismatch(Symptom.WRONG_TYPE, Reason.WRONG_TYPE.note(output=output, **types))
    if expected.shape != actual.shape:
        shapes = {"expected": list(expected.shape), "actual": list(actual.shape)}
        return Mismatch(Symptom.WRONG_SHAPE, Reason.WRONG_SHAPE.note(output=output, **shapes))
    wanted, got = expected.ravel(), actual.ravel()
    wrong = differs(expected, actual, tolerance)
    if unspecified is not None and wrong.any():
        # Any answer will do there, but there must be one.
        unwritten = ~differs(fill_for(wanted), got, None)
        wrong &= ~np.broadcast_to(unspecified, expected.shape).ravel() | unwritten.all()
    if not wrong.any():
        return None
    first = int(wrong.argmax())
    start = max(0, min(first - _WINDOW // 4, wanted.size - _WINDOW))
    window = slice(start, start + _WINDOW)
    difference = Difference(
        output=output,
        index=tuple(map(int, np.unravel_index(first, expected.shape))),
        expected=str(wanted[first]),
        actual=str(got[first]),
        differing=int(wrong.sum()),
        shape=expected.shape,
        window_start=start,
        window_expected=tuple(map(str, wanted[window])),
        window_actual=tuple(map(str, got[window])),
        window_differs=tuple(wrong[window].tolist()),
        size=min(largest(errors(wanted[wrong], got[wrong])) / (largest(wanted) or 1), 1e30),
    )
    symptom = _symptom(wanted[wrong], got[wrong])
    note = Reason.WRONG_VALUES.note(
        symptom=str(symptom),
        output=output,
        index=list(difference.index),
        differing=difference.differing,
        size=wanted.size,
        expected=difference.expected,
        actual=difference.actual,
    )
    return Mismatch(symptom, note, difference)


def _symptom(wanted: Array, got: Array) -> Symptom:
    """What the differing elements have in common."""
    kind = wanted.dtype.kind
    if kind == "b":
        return Symptom.WRONG_VALUES  # A wrong boolean is also what the output was filled with.
    if got.any() and identical(fill_for(wanted), got):
        return Symptom.NOT_WRITTEN
    if kind == "f" and (wanted == got).all():
        return Symptom.LOST_SIGN
    if kind == "f" and (np.isinf(wanted) & (abs(got) == np.finfo(got.dtype).max)).all():
        return Symptom.CLAMPED
    if kind == "f" and not (np.isfinite(wanted) & np.isfinite(got)).any():
        return Symptom.NOT_FINITE
    if not got.any():
        return Symptom.ZEROS
    if kind == "i" and wanted.itemsize >= 4:
        gaps = abs(wanted.astype(np.float64) - got)
        if gaps.max() <= 16 and (gaps <= abs(wanted) * 2.0**-22).all():
            return Symptom.ROUNDED
    return Symptom.WRONG_VALUES
