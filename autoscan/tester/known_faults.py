"""A tester's own known faults."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from autoscan.faults.rule import ExpectedFailure
from autoscan.tester.tellers import Method, as_names, attaching
from autoscan.versions import VersionRanges


def known_fault(
    note: str,
    *,
    targets: str | Sequence[str],
    kind: str | Sequence[str],
    case: str | PathLike[str],
    paddle: str | None = None,
    trt: str | None = None,
    trt_loaded: str | None = None,
) -> Callable[[Method], Method]:
    """Mark a tester's method `(self, program, variant) -> bool`: where it is true, this failure is expected.

    `case` is a saved case that shows the fault, relative to the tester's file. Every scan replays it,
    and the tester fails once it no longer does.
    """

    def attach(method: Method) -> Method:
        path = Path(method.__code__.co_filename).absolute().parent / case
        versions = VersionRanges(paddle, trt, trt_loaded)
        return attaching(ExpectedFailure(method.__name__, note, as_names(targets), as_names(kind), versions, path))(
            method
        )

    return attach
