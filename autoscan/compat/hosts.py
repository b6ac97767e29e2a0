"""Whose workers and report a tester uses: pytest's run, or under plain unittest one of the process's own."""

from __future__ import annotations

import atexit
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NoReturn

from autoscan.engine.session import Session
from autoscan.engine.settings import Settings, default_workers
from autoscan.host import Host
from autoscan.report.console import make_console, print_summary
from autoscan.report.report import Report


class UnittestHost(Host):
    def __init__(self, session: Session) -> None:
        super().__init__(Path.cwd())
        self._session = session

    @property
    def session(self) -> Session:
        return self._session

    def skip(self, reason: str) -> NoReturn:
        raise unittest.SkipTest(reason)

    def fail(self, text: str) -> NoReturn:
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
    host = UnittestHost(Session(Settings(workers=default_workers())))
    atexit.register(host.close)
    return host
