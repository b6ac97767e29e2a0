"""Known faults: checks that run, and are expected to fail in one particular way."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from autoscan.oracle.failure import KINDS, Failure
from autoscan.program.config import ProgramConfig
from autoscan.program.variant import Variant
from autoscan.tester.tellers import Method, as_names, attaching
from autoscan.tester.versions import VersionRanges, Versions

#: The target to name for a fault that makes plain Paddle itself fail.
REFERENCE = "reference"


@dataclass(frozen=True)
class Scene:
    """A failed check, as a known fault's condition sees it. The program has the feeds of the run that failed."""

    program: ProgramConfig
    variant: Variant
    target: str
    failure: Failure
    layouts: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class KnownFault:
    name: str
    note: str
    targets: tuple[str, ...]
    kinds: tuple[str, ...]
    versions: VersionRanges = field(default_factory=VersionRanges)
    #: A saved case that must still fail, so that a fix is noticed.
    case: Path | None = None
    #: The side at fault: "target", "reference", "both" or "convention".
    side: str = "target"
    op_types: tuple[str, ...] = ()
    condition: Callable[[Scene], Any] = lambda scene: True

    def __post_init__(self) -> None:
        if strangers := set(self.kinds) - set(KINDS):
            raise ValueError(f"unknown kind of failure {strangers.pop()!r}: use one of {', '.join(KINDS)}")

    def could_be(self, target: str, failure: Failure, versions: Versions) -> bool:
        """All but the condition, which may need a worker to infer shapes."""
        side = REFERENCE if failure.in_reference else target
        return side in self.targets and failure.kind in self.kinds and self.versions.hold_for(versions)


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
        return attaching(KnownFault(method.__name__, note, as_names(targets), as_names(kind), versions, path))(method)

    return attach
