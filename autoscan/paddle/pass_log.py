"""Which passes changed a program, by Paddle's own log and, where that is silent, by comparing programs."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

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


def is_on(op: Any, attr: str) -> bool:
    return op.has_attr(attr) and op.attr(attr) is True


def _gained(test: Callable[[Any], bool]) -> Callable[[Sequence[Any], Sequence[Any]], bool]:
    return lambda before, after: sum(map(test, after)) > sum(map(test, before))


_SHUFFLES = _gained(lambda op: op.type() == "shuffle_channel")
_PLACES = _gained(lambda op: is_on(op, "use_mkldnn") or is_on(op, "use_onednn"))
#: The legacy CPU passes that log nothing, each with the difference that no other pass makes.
_SILENT: dict[str, Callable[[Sequence[Any], Sequence[Any]], bool]] = {
    "is_test_pass": _gained(lambda op: is_on(op, "is_test")),
    "mkldnn_placement_pass": _PLACES,
    "onednn_placement_pass": _PLACES,
    "shuffle_channel_mkldnn_detect_pass": _SHUFFLES,
    "shuffle_channel_onednn_detect_pass": _SHUFFLES,
    "simplify_with_basic_ops_pass": lambda before, after: _gained(lambda op: op.type() == "dropout")(after, before),
}


def silent_changes(passes: Iterable[str], before: Sequence[Any], after: Sequence[Any]) -> dict[str, bool]:
    """Those of the passes that changed the ops without a word."""
    return {name: True for name in passes if name in _SILENT and _SILENT[name](before, after)}
