"""How much to scan, where, and on what."""

from __future__ import annotations

import os
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autoscan.errors import UsageError
from autoscan.files import require_writable
from autoscan.options import (
    DEFAULT_BUILD_TIMEOUT,
    DEFAULT_MEMORY_LIMIT,
    DEFAULT_OUT,
    DEFAULT_SHRINK_TIME,
    DEFAULT_TIMEOUT,
    MOST_DEFAULT_WORKERS,
    PLACES,
    Shard,
)
from autoscan.program.variant import PRECISIONS

_EXAMPLES = {"dev": 25, "ci": 50, "nightly": 1000}
_VARIANT_WORDS = ("static", "dynamic", *PRECISIONS, "concrete")


def default_workers() -> int:
    return min(len(os.sched_getaffinity(0)), MOST_DEFAULT_WORKERS)


@dataclass(frozen=True)
class Settings:
    target: tuple[str, ...] = ()
    profile: str = "dev"
    max_examples: int | None = None
    seed: int | None = None
    max_time: float | None = None
    timeout: float = DEFAULT_TIMEOUT
    build_timeout: float = DEFAULT_BUILD_TIMEOUT
    shrink_time: float = DEFAULT_SHRINK_TIME
    memory_limit: int = DEFAULT_MEMORY_LIMIT
    workers: int = 1
    out: Path = DEFAULT_OUT
    report: Path | None = None
    html: Path | None = None
    junit: Path | None = None
    against: str | None = None
    baseline: Path | None = None
    baseline_update: bool = False
    shard: Shard | None = None
    show_known: bool = False
    variant: tuple[str, ...] = ()
    config: Sequence[str] = ()
    load_ops: Sequence[Path] = ()
    workspace: int | None = None
    disable_ops: tuple[str, ...] = ()
    no_plugin_fp16: bool = False
    #: The seed to use when none is given. Processes that share one scan are handed the same.
    fallback_seed: int | None = None

    def __post_init__(self) -> None:
        # A test may change the current folder.
        for name in PLACES:
            object.__setattr__(self, name, getattr(self, name) and Path(getattr(self, name)).absolute())
        if self.baseline_update and self.baseline is None:
            raise UsageError("--baseline-update needs --baseline PATH, the file to update.")
        for word in (word for pattern in self.variant for word in pattern.split("-")):
            if word not in _VARIANT_WORDS and not re.fullmatch(r"opset\d+", word):
                raise UsageError(
                    f"unknown variant {word!r}: join some of {', '.join(_VARIANT_WORDS)}, opsetN with '-'."
                )

    @cached_property
    def effective_seed(self) -> int:
        if self.seed is not None or self.profile == "ci":
            return self.seed or 0
        return random.SystemRandom().randrange(1_000_000) if self.fallback_seed is None else self.fallback_seed

    @property
    def examples(self) -> int | None:
        """Valid programs for each tester. With only a time budget there is no such limit."""
        return self.max_examples or (None if self.max_time else _EXAMPLES[self.profile])

    @property
    def replays_earlier_failures(self) -> bool:
        return self.profile == "dev" and self.seed is None

    def require_writable_outputs(self) -> None:
        require_writable(self.out, "findings")
        for path in filter(None, (self.report, self.html, self.junit, self.baseline if self.baseline_update else None)):
            require_writable(path.parent, "the report")
            if path.is_dir():
                raise UsageError(f"cannot write the report to {path}: it is a folder. Name a file.")
