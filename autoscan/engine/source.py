"""What the engine scans: anything that hands it programs with their checks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig
from autoscan.tester.known_faults import KnownFault

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn

    from autoscan.engine.results import Result


@dataclass(frozen=True)
class Task:
    check: Check
    #: (status, note) of a check that is counted but not run, such as a skipped one.
    withheld: tuple[str, str] | None = None
    #: The faults that its tester expects, beside those that ship with the catalogue.
    known_faults: tuple[KnownFault, ...] = ()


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
    #: Whether it is drawn again because it failed in an earlier scan.
    is_replayed: bool = False


class Witness(NamedTuple):
    """A known fault's saved case, which must still fail."""

    fault: KnownFault
    trial: Trial
    #: Whether the tester fails when it does not. A catalogue's fault may just not show on this processor.
    is_binding: bool


class Source:
    name: str
    #: The targets that it is scanned on.
    targets: Sequence[str] = ()
    #: Why it has no targets here, if it has none.
    excuse = "none of the targets that it is for is in this scan"
    #: Whether `draw` is there to be called.
    draws = False
    #: Valid programs to draw, where the source decides that instead of the settings.
    examples: int | None = None
    #: Its share of a time budget, relative to the other sources'.
    weight = 1.0

    @property
    def seed_name(self) -> str:
        """What its seeds derive from. It leaves out folders, so that a scan draws the same from anywhere."""
        return self.name.rpartition("/")[2]

    def listed(self) -> Iterable[Trial]:
        return ()

    def draw(self, draw: DrawFn) -> Trial:
        raise NotImplementedError

    def witnesses(self) -> Iterable[Witness]:
        return ()

    def observe(self, result: Result) -> None:
        """Called with each result, in the order of the draws."""

    def is_worth_the_time(self, trial: Trial) -> bool:
        """Under a time budget, whether to check a drawn program or to go on to the next."""
        return True

    def admits(self, program: ProgramConfig, check: Check) -> bool:
        """Whether it would check a program that is a simpler form of one of its own."""
        return True
