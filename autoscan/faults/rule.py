"""A known fault: where a check is expected to fail, and in which way."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoscan.oracle.failure import KINDS, Failure
from autoscan.program.config import ProgramConfig
from autoscan.program.variant import Variant
from autoscan.versions import VersionRanges, Versions

#: The target to name for a fault that makes plain Paddle itself fail.
REFERENCE = "reference"


@dataclass(frozen=True)
class FailedCheck:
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
    condition: Callable[[FailedCheck], Any] = lambda check: True

    def __post_init__(self) -> None:
        if strangers := set(self.kinds) - set(KINDS):
            raise ValueError(f"unknown kind of failure {strangers.pop()!r}: use one of {', '.join(KINDS)}")

    def could_be(self, target: str, failure: Failure, versions: Versions) -> bool:
        """All but the condition, which may need a worker to infer shapes."""
        side = REFERENCE if failure.in_reference else target
        return side in self.targets and failure.kind in self.kinds and self.versions.hold_for(versions)
