"""Which passes changed a program, as Paddle's own log tells it."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator
from contextlib import contextmanager

from autoscan.paddle import wheel
from autoscan.workers.inside import printed

#: A pass's start, which gives its name, or a rewrite by the last one that started.
_NEWS = re.compile(r"--- +(?:Running P?IR pass \[(\w+)\]|(?:detected|[fF]used) \[?[1-9])")

_LOG_LEVEL = "_ZN3fLI17FLAGS_minloglevelE"


@contextmanager
def verbose_log() -> Iterator[None]:
    """Let Paddle's log through, which `disable_glog_info` silences for the whole process."""
    if not hasattr(wheel.library(), _LOG_LEVEL):
        yield
        return
    level = ctypes.c_int.in_dll(wheel.library(), _LOG_LEVEL)
    before, level.value = level.value, 0
    try:
        yield
    finally:
        level.value = before


@contextmanager
def logged_passes() -> Iterator[dict[str, bool]]:
    """Fills a dict with each pass of the predictors made inside, which need `logs`, and whether it rewrote ops."""
    passes: dict[str, bool] = {}
    start = len(printed())
    with verbose_log():
        yield passes
    running = None
    for name in _NEWS.findall(printed(start)):
        if name:
            running = name
            passes.setdefault(name, False)
        elif running:
            passes[running] = True
