"""Which parts of a failing program fail as the whole does."""

from __future__ import annotations

from collections.abc import Iterable

from autoscan.engine.results import Verdict, failed_parts
from autoscan.engine.triage.cutter import Cutter, Places
from autoscan.engine.triage.probe import Probe
from autoscan.paddle.reference import run_plainly


class Subprograms:
    def __init__(self, probe: Probe, verdict: Verdict) -> None:
        evidence = failed_parts(verdict)[1]
        self._probe = probe
        self._cutter = Cutter(evidence, lambda programs: probe.call(run_plainly, programs) or [])
        self.everything: Places = tuple(range(len(evidence.program.ops)))
        self._verdicts: dict[Places, Verdict | None] = {self.everything: verdict}

    def failing(self, places: Iterable[int]) -> Verdict | None:
        """The verdict on those ops alone, if they fail as the whole does."""
        key = tuple(places)
        if key not in self._verdicts:
            part = self._cutter.part(key)
            self._verdicts[key] = (
                self._probe.failing(part, self._cutter.check_of(part)) if part and part.outputs else None
            )
        return self._verdicts[key]
