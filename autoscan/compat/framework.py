"""What scans need from the test framework that runs them: a session, a report for each test, and a way to fail."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from autoscan.engine import events
from autoscan.engine.finding import Finding
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.sources.base import Source
from autoscan.report.attachments import with_attachments
from autoscan.report.conclusion import conclusion_of
from autoscan.report.console import describe_finding
from autoscan.report.report import Report


class Framework(ABC):
    def __init__(self, folder: Path) -> None:
        #: Where the run was started. Relative paths and testers' names start here.
        self.folder = folder
        #: The scans of the test that is running, and of all tests so far.
        self.current, self.merged = Report(), Report()
        #: The findings that fail the running test, with their arrays.
        self.failing: dict[str, Finding] = {}

    @property
    @abstractmethod
    def session(self) -> Session: ...

    @property
    def time_share(self) -> float | None:
        """One test's part of the time budget."""
        return self.session.settings.max_time

    def scan(self, sources: Sequence[Source], max_time: float | None) -> None:
        """Scan into the current test's report."""
        with closing(scan(self.session, sources, max_time)) as scanned:
            for event in with_attachments(scanned, self.session.settings, self.session.pool):
                self.current(event)
                if isinstance(event, (events.FaultFound, events.FaultMetAgain)) and not event.finding.accepted_by:
                    self.failing[event.finding.identity] = event.finding
        if self.current.interrupted:
            raise KeyboardInterrupt

    def conclude(self, tester: str, notes: Sequence[str] = ()) -> None:
        """Fail or skip the current test, as its tester's conclusion demands."""
        outcome, reason = conclusion_of(self.current, tester)
        findings = [describe_finding(f) for f in self.current.ordered_findings if f["tester"] == tester]
        if outcome == "skipped":
            self.skip(reason)
        if outcome != "passed":
            self.fail("\n\n".join(filter(None, [reason and f"{tester}: {reason}", *findings, *notes])))

    @abstractmethod
    def skip(self, reason: str) -> NoReturn: ...

    @abstractmethod
    def fail(self, text: str) -> NoReturn: ...
