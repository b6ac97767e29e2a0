"""The base of every adapter: a test method's scans are gathered, and judged once at its end."""

from __future__ import annotations

import unittest
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import Any

import numpy as np

from autoscan.compat.current import framework_for_new_test
from autoscan.compat.method_scan import MethodScan


class AdaptedTest(unittest.TestCase):
    #: The target that the class is for. A method that makes no check is reported under it.
    _family = "passes"
    _method_scan: MethodScan | None = None

    def _surroundings(self, scan: MethodScan) -> AbstractContextManager[Any]:
        """What holds while the tester's code runs."""
        return nullcontext()

    def _callTestMethod(self, method: Callable[[], Any]) -> None:
        """unittest and pytest both come through here, inside their own handling of failures and skips."""
        with self._scanning() as scan, scan.around(getattr(type(self), self._testMethodName, method)):
            super()._callTestMethod(method)  # type: ignore[misc]

    @contextmanager
    def _scanning(self) -> Iterator[MethodScan]:
        """The outermost use judges all that was scanned inside it."""
        if self._method_scan is not None:
            yield self._method_scan
            return
        np.random.seed(1024)
        scan = self._method_scan = MethodScan(framework_for_new_test(), type(self), self._family)
        try:
            with closing(scan), self._surroundings(scan):
                yield scan
        finally:
            self._method_scan = None
        scan.conclude()
