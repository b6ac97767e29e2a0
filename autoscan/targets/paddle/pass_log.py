"""Which passes changed a program, as Paddle's own log tells it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from autoscan.targets.paddle.pass_attrs import verbose_log
from autoscan.workers.inside import printed

#: A pass's start, which gives its name, or a rewrite by the last one that started.
_NEWS = re.compile(r"--- +(?:Running P?IR pass \[(\w+)\]|(?:detected|[fF]used) \[?[1-9])")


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
