"""The faults of released wheels, in a folder for each target. docs/catalogue.md says how to record one."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from autoscan.faults.rule import Condition as Condition
from autoscan.faults.rule import Rewriter, Rule
from autoscan.versions import VersionRanges

PADDLE_2, PADDLE_3, BOTH = "==2.6.*", "==3.3.*", ">=2.6,<3.4"

_RULES: dict[str, Rule] = {}


def fault(
    ops: str,
    targets: str,
    kinds: str,
    *,
    paddle: str,
    trt: str | None = None,
    onnxruntime: str | None = None,
    side: str = "target",
    says: str | None = None,
    instead: Rewriter | Sequence[Rewriter] = (),
    unpredictable: str | None = None,
    avoided_by: Rewriter | None = None,
    intermittent: bool = False,
    settings: str = "",
    is_native: bool = False,
) -> Callable[[Condition], Condition]:
    """Register a condition on one op of a failed program. Its docstring is the note, and its name the case's.

    `ops`, `targets`, `kinds` and `settings` are names separated by spaces. `Rule` explains the rest.
    """

    def register(condition: Condition) -> Condition:
        name = condition.__name__
        if name in _RULES:
            raise ValueError(f"two known faults are named {name}")
        _RULES[name] = Rule(
            name,
            " ".join((inspect.getdoc(condition) or "").split()),
            tuple(targets.split()),
            tuple(kinds.split()),
            VersionRanges(paddle, trt, onnxruntime=onnxruntime),
            Path(inspect.getfile(condition)).with_name("cases") / f"{name}.json",
            side,
            tuple(ops.split()),
            condition,
            says,
            (instead,) if callable(instead) else tuple(instead),
            unpredictable,
            avoided_by,
            intermittent,
            tuple(settings.split()),
            is_native,
        )
        return condition

    return register


def all_faults() -> list[Rule]:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        import_module(module.name)
    return list(_RULES.values())
