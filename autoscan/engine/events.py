"""What a scan tells its handlers, in the order in which it happens."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoscan.engine.finding import Finding
from autoscan.engine.results import Frequency, Result
from autoscan.options import Shard
from autoscan.oracle.failure import Failure
from autoscan.program.check import Check


@dataclass(frozen=True)
class ScanStarted:
    environment: dict[str, Any]
    seed: int
    #: The targets of each tester.
    testers: dict[str, Sequence[str]]
    #: The programs expected, or else the seconds.
    programs: int | None
    seconds: float | None
    shard: Shard | None = None


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class ProgramChecked:
    tester: str
    result: Result


@dataclass(frozen=True)
class FaultFound:
    finding: Finding


@dataclass(frozen=True)
class FaultMetAgain:
    finding: Finding
    #: The check that met it this time.
    check: Check


@dataclass(frozen=True)
class FaultFixed:
    """The case of a known fault, or of a baseline's entry, passes on this build."""

    name: str


@dataclass(frozen=True)
class EntryAdded:
    """For the baseline, as its file holds it."""

    document: dict[str, Any]


@dataclass(frozen=True)
class EntryDropped:
    name: str


@dataclass(frozen=True)
class FailureNotRepeated:
    tester: str
    target: str
    failure: Failure
    case: Path
    earlier_cases: list[Path]
    frequency: Frequency


@dataclass(frozen=True)
class TesterFailed:
    """The tester itself is wrong: it raised (`is_usage`), or holds a known fault that is gone."""

    tester: str
    message: str
    is_usage: bool = False


@dataclass(frozen=True)
class TesterSkipped:
    tester: str
    reason: str


@dataclass(frozen=True)
class ScanFinished:
    seconds: float
    interrupted: bool = False


Event = (
    ScanStarted
    | Notice
    | ProgramChecked
    | FaultFound
    | FaultMetAgain
    | FaultFixed
    | EntryAdded
    | EntryDropped
    | FailureNotRepeated
    | TesterFailed
    | TesterSkipped
    | ScanFinished
)
