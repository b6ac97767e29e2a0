"""How much to scan, where, and on what."""

from __future__ import annotations

import os
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autoscan.destinations import require_apart, require_replaceable
from autoscan.errors import UsageError
from autoscan.files import is_stream, require_writable
from autoscan.options import (
    DEFAULT_BUILD_TIMEOUT,
    DEFAULT_MEMORY_LIMIT,
    DEFAULT_OUT,
    DEFAULT_SHRINK_TIME,
    DEFAULT_TIMEOUT,
    MOST_DEFAULT_WORKERS,
    OUTPUTS,
    PLACES,
    Shard,
)
from autoscan.program.variant import PLAIN, PRECISIONS, SETTINGS, can_combine
from autoscan.targets.registry import registered_name

if TYPE_CHECKING:
    import hypothesis

_EXAMPLES = {"dev": 25, "ci": 50, "nightly": 1000}
_VARIANT_WORDS = ("static", "dynamic", *PRECISIONS, "concrete", PLAIN, *SETTINGS)


def with_default_workers(options: Mapping[str, Any]) -> dict[str, Any]:
    if "workers" in options:
        return dict(options)
    return {**options, "workers": min(len(os.sched_getaffinity(0)), MOST_DEFAULT_WORKERS), "adds_workers": True}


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
    #: Whether more may start on a machine with a GPU, once checks have had to wait.
    adds_workers: bool = False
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
    #: A Hypothesis profile of the user's own, which replaces what `profile` says of drawing.
    hypothesis_profile: hypothesis.settings | None = None
    verbosity: hypothesis.Verbosity | None = None
    #: The fields that the user set with an option.
    given: frozenset[str] = frozenset()
    #: The other files that the command line names, which no output may replace.
    inputs: Sequence[Path] = ()

    def __post_init__(self) -> None:
        # A test may change the current folder.
        places = {name: Path(os.path.expanduser(path)).absolute() for name in PLACES if (path := getattr(self, name))}
        names = {
            "target": map(registered_name, self.target),
            "variant": (re.sub(r"[_ ]+", "-", pattern.lower()) for pattern in self.variant),
            # Paddle's own ops are in lower case, but a custom one need not be.
            "disable_ops": (spelt for name in self.disable_ops for spelt in (name.lower(), name)),
        }
        vars(self).update(places, **{field: tuple(dict.fromkeys(typed)) for field, typed in names.items()})
        if self.baseline_update and self.baseline is None:
            raise UsageError("--baseline-update needs --baseline PATH, the file to update.")
        for word in (word for pattern in self.variant for word in pattern.split("-")):
            if word not in _VARIANT_WORDS and not re.fullmatch(r"opset\d+", word):
                raise UsageError(
                    f"unknown variant {word!r}: join some of {', '.join(_VARIANT_WORDS)}, opsetN with '-'."
                )
        if mixed := [pattern for pattern in self.variant if not can_combine(pattern.split("-"))]:
            raise UsageError(f"--variant {mixed[0]} joins two ways to feed a predictor. Separate them with a comma.")

    @cached_property
    def effective_seed(self) -> int:
        is_fixed = self.hypothesis_profile.derandomize if self.hypothesis_profile else self.profile == "ci"
        if self.seed is not None or is_fixed:
            return self.seed or 0
        return random.SystemRandom().randrange(1_000_000) if self.fallback_seed is None else self.fallback_seed

    @property
    def examples(self) -> int | None:
        """Valid programs for each tester. With only a time budget there is no such limit."""
        return self.max_examples or (None if self.max_time else _EXAMPLES[self.profile])

    @property
    def outputs(self) -> dict[str, Path]:
        """The files to write at the end, by option."""
        return {
            name: path for name in (*["baseline"] * self.baseline_update, *OUTPUTS) if (path := getattr(self, name))
        }

    def require_writable_outputs(self) -> None:
        require_writable(self.out, "findings")
        if "baseline" in self.outputs and is_stream(self.outputs["baseline"]):
            raise UsageError(f"--baseline-update cannot update {self.baseline}: it is not a file.")
        read = [self.baseline] if self.baseline and not self.baseline_update else []
        require_apart({"out": self.out, **self.outputs}, [*self.inputs, *self.load_ops, *read])
        for option, path in self.outputs.items():
            require_replaceable(option, path)
