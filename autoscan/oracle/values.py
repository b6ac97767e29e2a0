"""Comparing output tensors."""

from __future__ import annotations

import numpy as np

from autoscan.oracle.failure import Failure
from autoscan.program.check import Comparator, Tolerance
from autoscan.program.runs import Arrays

DEFAULT_TOLERANCES = {
    "fp32": Tolerance(1e-5, 1e-4),
    "fp16": Tolerance(4e-3, 4e-3),
    "bf16": Tolerance(3e-2, 3e-2),
    "int8": Tolerance(5e-2, 5e-2),
}
EXACT = Tolerance(0.0, 0.0)
#: The absolute tolerance is at most this many times the relative one, of an output's largest element.
_SHARE_OF_OUTPUT = 10
_WORST_SHOWN = 5
#: Elements compared at a time, so that the temporaries stay in the processor's cache.
_BLOCK = 1 << 15


def default_tolerance(precision: str, outputs: Arrays) -> Tolerance:
    has_half = any(array.dtype == np.float16 for array in outputs.values())
    return DEFAULT_TOLERANCES["fp16" if has_half and precision == "fp32" else precision]


def has_values(outputs: Arrays) -> bool:
    """Whether agreeing with these outputs shows anything: NaN against NaN does not."""
    return any(array.size and (array.dtype.kind != "f" or np.isfinite(array).any()) for array in outputs.values())


def mismatches(expected: np.ndarray, actual: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """Where two arrays of one shape disagree. NaN and infinities must match by position."""
    differ = np.asarray(expected != actual, order="C")
    if expected.dtype.kind != "f" or not differ.any():
        return differ
    wide = np.promote_types(expected.dtype, np.float32)
    wanted, given, wrong = expected.reshape(-1), actual.reshape(-1), differ.reshape(-1)
    with np.errstate(all="ignore"):
        for start in range(0, wrong.size, _BLOCK):
            block = slice(start, start + _BLOCK)
            want, got = wanted[block].astype(wide, copy=False), given[block].astype(wide, copy=False)
            close = (np.abs(got - want) <= tolerance.atol + tolerance.rtol * np.abs(want)) & np.isfinite(want)
            wrong[block] &= ~(close | (np.isnan(want) & np.isnan(got)))
    return differ


def compare_outputs(
    expected: Arrays, actual: Arrays, tolerance: Tolerance, comparator: Comparator | None = None
) -> Failure | None:
    """The first disagreement. A comparator replaces the test of values, never that of names and types."""
    if expected.keys() != actual.keys():
        return Failure("shape", f"the outputs are {list(actual)}, expected {list(expected)}", "outputs")
    for name, want in expected.items():
        got = actual[name]
        if want.shape != got.shape:
            message = f"{name} has shape {list(got.shape)}, expected {list(want.shape)}"
            return Failure("shape", message, "rank" if want.ndim != got.ndim else "size", output=name)
        if want.dtype != got.dtype:
            message = f"{name} has dtype {got.dtype}, expected {want.dtype}"
            return Failure("dtype", message, f"{want.dtype} as {got.dtype}", output=name)
    if comparator is not None:
        return _ask(comparator, expected, actual)
    for name, want in expected.items():
        if want.size <= _BLOCK and want.tobytes() == actual[name].tobytes():
            continue  # The usual case, and several times cheaper to tell this way.
        wrong = mismatches(want, actual[name], tolerance)
        if wrong.any():
            return Failure("value", describe(name, want, actual[name], wrong, tolerance), output=name)
    return None


def narrowed(tolerance: Tolerance, want: np.ndarray) -> Tolerance:
    """An absolute tolerance that dwarfs a whole output would let any answer agree, so it shrinks with the output."""
    if want.dtype.kind != "f" or not want.size:
        return tolerance
    most = _SHARE_OF_OUTPUT * tolerance.rtol
    if abs(float(want.flat[0])) * most >= tolerance.atol:  # The usual case, told without a pass over the output.
        return tolerance
    largest = float(np.abs(want).max(initial=0, where=np.isfinite(want)))
    return tolerance._replace(atol=min(tolerance.atol, most * largest))


def compare_small_outputs(expected: Arrays, actual: Arrays, tolerance: Tolerance) -> Failure | None:
    """For outputs that agree within the tolerance: the first that does so only because it is small."""
    for name, want in expected.items():
        if want.size <= _BLOCK and want.tobytes() == actual[name].tobytes():
            continue
        if (own := narrowed(tolerance, want)) != tolerance and (wrong := mismatches(want, actual[name], own)).any():
            return Failure("value", describe(name, want, actual[name], wrong, own), output=name, tolerance=own)
    return None


def _ask(comparator: Comparator, expected: Arrays, actual: Arrays) -> Failure | None:
    try:
        answer = comparator(expected, actual)
    except AssertionError as error:
        return Failure("value", f"the tester's comparator objects: {str(error).strip() or 'an assertion failed'}")
    return None if answer is None or answer else Failure("value", "the tester's comparator returned False")


def describe(name: str, want: np.ndarray, got: np.ndarray, wrong: np.ndarray, tolerance: Tolerance) -> str:
    places = np.flatnonzero(wrong)
    with np.errstate(all="ignore"):
        gaps = np.abs(want.ravel()[places].astype(np.float64) - got.ravel()[places].astype(np.float64))
    worst = places[np.argsort(-np.nan_to_num(gaps, nan=np.inf), kind="stable")[:_WORST_SHOWN]]
    limit = f" (atol {tolerance.atol:g}, rtol {tolerance.rtol:g})" if want.dtype.kind == "f" else ""
    lines = [f"{len(places)} of {want.size} elements of {name} differ{limit}"]
    for place in worst:
        index = [int(i) for i in np.unravel_index(place, want.shape)]
        lines.append(f"  at {index}: got {got.ravel()[place]!s}, expected {want.ravel()[place]!s}")
    return "\n".join(lines)


def any_values(expected: Arrays, actual: Arrays) -> bool:
    """The comparator that leaves only names, shapes and dtypes to compare."""
    return True
