"""What the engine scans: anything that hands it programs with their checks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from autoscan.engine.trial import KnownCase, Trial
from autoscan.options import Shard
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn

    from autoscan.engine.results import Result


class Source:
    name: str
    #: The targets that it is scanned on.
    targets: Sequence[str] = ()
    #: Why it has no targets here, if it has none.
    skip_reason = "none of the targets that it is for is in this scan"
    #: Whether `draw` is there to be called.
    draws = False
    #: Valid programs to draw, where the source decides that instead of the settings.
    examples: int | None = None
    #: Whether its programs were written by someone, whose values a small one should keep.
    is_saved = False
    #: Set where only a share of its trials is to be checked.
    shard: Shard | None = None

    @property
    def seed_name(self) -> str:
        """What its seeds derive from. It leaves out folders, so that a scan draws the same from anywhere."""
        return self.name.rpartition("/")[2]

    def listed(self) -> Iterable[Trial]:
        return ()

    def draw(self, draw: DrawFn) -> Trial:
        raise NotImplementedError

    def known_cases(self) -> Iterable[KnownCase]:
        return ()

    def observe(self, result: Result) -> None:
        """Called with each result, in the order of the draws."""

    def time_share(self) -> float:
        """Its share of a time budget by now, relative to the other sources'."""
        return 1.0

    def with_checks(self, trial: Trial) -> Trial:
        """A drawn trial with all its checks, which under a time budget `draw` may leave for later."""
        return trial

    def worth_the_time(self, trial: Trial) -> Trial | None:
        """Under a time budget: a drawn trial with those of its checks that are worth running."""
        return trial

    def admits(self, trial: Trial, program: ProgramConfig, check: Check) -> bool:
        """Whether it would check a program that is a simpler form of the trial's."""
        return True
