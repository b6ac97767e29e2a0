"""How much to scan, where, and on what."""

from __future__ import annotations

import os
import random
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from autoscan.engine.source import Task
from autoscan.errors import UsageError
from autoscan.options import DEFAULT_OUT
from autoscan.program.check import Check
from autoscan.program.variant import PRECISIONS, Options, Variant

_EXAMPLES = {"dev": 25, "ci": 50, "nightly": 1000}
_MOST_DEFAULT_WORKERS = 4
_VARIANT_WORDS = ("static", "dynamic", *PRECISIONS, "concrete")


def default_workers() -> int:
    return min(len(os.sched_getaffinity(0)), _MOST_DEFAULT_WORKERS)


@dataclass(frozen=True)
class Settings:
    target: tuple[str, ...] = ()
    profile: str = "dev"
    max_examples: int | None = None
    seed: int | None = None
    max_time: float | None = None
    timeout: float = 30
    build_timeout: float = 300
    shrink_time: float = 20
    memory_limit: int = 8192
    workers: int = 1
    out: Path = Path(DEFAULT_OUT)
    report: Path | None = None
    html: Path | None = None
    show_known: bool = False
    variant: tuple[str, ...] = ()
    workspace: int | None = None
    disable_ops: tuple[str, ...] = ()
    no_plugin_fp16: bool = False
    #: The seed to use when none is given. Processes that share one scan are handed the same.
    fallback_seed: int | None = None

    def __post_init__(self) -> None:
        # A test may change the current folder.
        for name in ("out", "report", "html"):
            object.__setattr__(self, name, getattr(self, name) and Path(getattr(self, name)).absolute())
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

    @cached_property
    def options(self) -> Options:
        """What the command line sets of the back end's configuration, over each tester's own."""
        workspace = self.workspace or Options.workspace_size
        return Options(workspace_size=workspace, disabled_ops=self.disable_ops, plugin_fp16=not self.no_plugin_fp16)

    def wants(self, variant: Variant) -> bool:
        return not self.variant or any(set(pattern.split("-")) <= set(variant.words) for pattern in self.variant)

    def applied_to(self, tasks: Iterable[Task]) -> list[Task]:
        """The tasks that the user asked for, with the user's options."""
        wanted = [task for task in self._with_named_opsets(list(tasks)) if self.wants(task.check.variant)]
        if not self.options.changed():
            return wanted
        return [replace(task, check=self._configured(task.check)) for task in wanted]

    def _with_named_opsets(self, tasks: list[Task]) -> list[Task]:
        """An opset that is not among a target's defaults can still be asked for."""
        present = {(task.check.target, task.check.variant) for task in tasks}
        added = {
            (task.check.target, variant): replace(task, check=replace(task.check, variant=variant))
            for opset in re.findall(r"opset(\d+)", " ".join(self.variant))
            for task in tasks
            if task.check.variant.opset is not None
            for variant in [replace(task.check.variant, opset=int(opset))]
        }
        return tasks + [task for key, task in added.items() if key not in present]

    def _configured(self, check: Check) -> Check:
        # The tester's counts were written for a teller that sees every op.
        expected = "any" if self.disable_ops and check.expected_nodes else check.expected_nodes
        return replace(check, options=check.options.overridden_by(self.options), expected_nodes=expected)
