"""Whose workers and report a tester uses: pytest's run, or under plain unittest one of the process's own."""

from __future__ import annotations

import atexit
import unittest
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Protocol

from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.source import Source
from autoscan.report.conclusion import conclusion
from autoscan.report.console import make_console, print_summary
from autoscan.report.report import Report


class Host(Protocol):
    #: The report of the test that is running.
    current: Report
    #: Testers' files are named from here.
    folder: Path

    @property
    def session(self) -> Session: ...

    @property
    def time_share(self) -> float | None: ...

    def scan(self, sources: Sequence[Source], max_time: float | None) -> None: ...

    def conclude(self, tester: str) -> None: ...


class UnittestHost:
    time_share = None

    def __init__(self, session: Session) -> None:
        self.session, self.folder = session, Path.cwd()
        self.current, self.merged = Report(), Report()

    def scan(self, sources: Sequence[Source], max_time: float | None) -> None:
        for event in scan(self.session, sources, max_time):
            self.current(event)
        if self.current.interrupted:
            raise KeyboardInterrupt

    def conclude(self, tester: str) -> None:
        outcome, text = conclusion(self.current, tester)
        if outcome == "skipped":
            raise unittest.SkipTest(text)
        if outcome != "passed":
            raise AssertionError(text)

    def next_test(self) -> None:
        self.merged.merge(self.current.to_dict())
        self.current = Report()

    def close(self) -> None:
        self.session.close()
        self.next_test()
        if self.merged.testers:
            print_summary(make_console(stderr=True), self.merged, with_findings=False)


_hosts: list[Host] = []


@contextmanager
def hosted_by(host: Host) -> Iterator[None]:
    _hosts.append(host)
    try:
        yield
    finally:
        _hosts.pop()


def current_host() -> Host:
    return _hosts[-1] if _hosts else _own_host()


def host_for_new_test() -> Host:
    if not _hosts:
        _own_host().next_test()
    return current_host()


@cache
def _own_host() -> UnittestHost:
    host = UnittestHost(Session(Settings()))
    atexit.register(host.close)
    return host
