"""What a source hands to the engine: a program with its checks."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from autoscan.faults.rule import ExpectedFailure, KnownFault
from autoscan.oracle.status import Status
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig


@dataclass(frozen=True)
class Task:
    check: Check
    #: (status, note) of a check that is counted but not run, such as a skipped one.
    withheld: tuple[Status, str] | None = None
    #: The faults that its tester expects, beside those that ship with the catalogue.
    known_faults: tuple[ExpectedFailure, ...] = ()


class Origin(NamedTuple):
    """Enough to draw a program again: its batch's seed and size, and its place there."""

    seed: int
    size: int
    place: int


@dataclass
class Trial:
    """One program with all its checks. A filtered one has none, and may have no program."""

    program: ProgramConfig | None
    tasks: list[Task] = field(default_factory=list)
    filtered: bool = False
    origin: Origin | None = None
    #: Whether it is drawn again because an earlier scan kept it.
    is_replayed: bool = False
    #: Whether a check is left out that a known fault would cost a GPU worker for.
    avoids_known_crashes: bool = False
    #: Whether it is a whole model that someone means to deploy.
    is_deployed: bool = False
    #: Whether the program is only a copy of that model, so that its failures say nothing of the file.
    is_stand_in: bool = False


class KnownCase(NamedTuple):
    """A known fault's saved case, which a scan replays to notice a fix."""

    fault: KnownFault
    trial: Trial
