"""Whose workers and report a tester uses: pytest's run, or under plain unittest one of the process's own."""

from __future__ import annotations

import atexit
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NoReturn

from autoscan.compat.framework import Framework
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings, with_default_workers
from autoscan.report.console import make_console, print_summary
from autoscan.report.report import Report


class Unittest(Framework):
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
        self.current, self.failing = Report(), {}

    def close(self) -> None:
        self.session.close()
        self.next_test()
        if self.merged.testers:
            print_summary(make_console(stderr=True), self.merged, with_findings=False)


_frameworks: list[Framework] = []


@contextmanager
def running_under(framework: Framework) -> Iterator[None]:
    _frameworks.append(framework)
    try:
        yield
    finally:
        _frameworks.pop()


def current_framework() -> Framework:
    return _frameworks[-1] if _frameworks else _plain_unittest()


def framework_for_new_test() -> Framework:
    if not _frameworks:
        _plain_unittest().next_test()
    return current_framework()


@cache
def _plain_unittest() -> Unittest:
    framework = Unittest(Session(Settings(**with_default_workers({}))))
    atexit.register(framework.close)
    return framework
