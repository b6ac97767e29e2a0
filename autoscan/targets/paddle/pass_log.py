"""Which passes changed a program, as Paddle's own log tells it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from autoscan.targets.paddle.pass_attrs import verbose_log
from autoscan.workers.inside import printed

_START = re.compile(r"Running P?IR pass \[(\w+)\]")
_CHANGE = re.compile(r"--- +(?:detected|[fF]used) \[?[1-9]")


@contextmanager
def logged_passes() -> Iterator[dict[str, bool]]:
    """Fills a dict with each pass of the predictors made inside, which need `logs`, and whether it rewrote ops."""
    passes: dict[str, bool] = {}
    start = len(printed())
    with verbose_log():
        yield passes
    _, *parts = _START.split(printed(start))
    for name, said in zip(parts[::2], parts[1::2]):
        passes[name] = passes.get(name, False) or _CHANGE.search(said) is not None
