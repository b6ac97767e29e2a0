"""A tester's `compare`, which has to show that it can object."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Integral

import numpy as np

from autoscan.errors import UsageError
from autoscan.oracle.values import has_values
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.program.variant import Variant
from autoscan.tester.answers import wrong_answer
from autoscan.tester.hypothesis_internals import Remarks, listening
from autoscan.tester.op_tester import OpTester


class TriedComparator:
    """Beside each real output it is handed a wrong one, until it has objected once: it may excuse some programs."""

    def __init__(self, tester: OpTester) -> None:
        self._compare = tester.compare
        # The catalogue's have tests of their own, and a short scan may draw only outputs that hold nothing.
        self._was_tried, self._has_objected = False, tester.compare.__module__.startswith("autoscan.")

    def __call__(
        self, remarks: Remarks, program: ProgramConfig, variant: Variant, expected: Arrays, actual: Arrays
    ) -> bool:
        said = Remarks(events=remarks.events)
        try:
            agrees = self._verdict(said, program, variant, expected, actual)
        except AssertionError as error:
            self._has_objected = True
            raise AssertionError("\n".join([str(error).strip() or "an assertion failed", *said.notes])) from None
        if not agrees:
            self._has_objected = True
            if said.notes:
                raise AssertionError("\n".join(["it returned False", *said.notes]))
        elif not self._has_objected and has_values(expected):
            self._was_tried = True
            if any(self._objects(program, variant, expected, wrong) for wrong in _plainly_wrong(expected)):
                self._has_objected = True
        return agrees

    def require_an_objection(self) -> None:
        if self._was_tried and not self._has_objected:
            raise UsageError(
                "compare accepts outputs that are plainly wrong, so it checks nothing. "
                "Have it return whether `expected` and `actual` agree, or assert that they do."
            )

    def _verdict(self, said: Remarks, program: ProgramConfig, variant: Variant, *outputs: Arrays) -> bool:
        with listening(said):
            answer = self._compare(program, variant, *outputs)
        answer = answer.item() if isinstance(answer, (np.ndarray, np.generic)) and answer.size == 1 else answer
        if answer is not None and not (isinstance(answer, Integral) and answer in (0, 1)):
            raise wrong_answer("compare", answer, 'True or False. To give a reason, write `assert agrees, "why"`')
        return answer is None or bool(answer)

    def _objects(self, program: ProgramConfig, variant: Variant, expected: Arrays, wrong: Arrays) -> bool:
        try:
            with np.errstate(all="ignore"):
                return not self._verdict(Remarks(), program, variant, expected, wrong)
        except UsageError:
            raise
        except Exception:  # An index that is out of range, say. Such an output would not have passed.
            return True


def _plainly_wrong(expected: Arrays) -> Iterator[Arrays]:
    """Other values in another order, of either sign. NaN would pass many a sound test of `gap > limit`."""
    for sign in (1, -1):
        yield {name: _spoilt(array, sign) for name, array in expected.items()}


def _spoilt(array: np.ndarray, sign: int) -> np.ndarray:
    if array.dtype.kind == "b":
        return np.asarray(~array)
    with np.errstate(all="ignore"):
        if array.dtype.kind in "iu":
            return np.asarray(array + np.asarray(sign * 101).astype(array.dtype))
        steps = np.arange(array.size).reshape(array.shape) % 7
        return np.asarray(sign * (1000 + 100 * steps) - 3 * np.nan_to_num(array)).astype(array.dtype)
