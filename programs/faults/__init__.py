"""The faults of released wheels. Each names its targets, versions, kind and a narrow condition, and has a case."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from autoscan.faults.rule import FailedCheck, KnownFault
from autoscan.program.sites import Site, sites
from autoscan.versions import VersionRanges

Condition = Callable[[Site, FailedCheck], Any]
PADDLE_2, PADDLE_3, BOTH = "==2.6.*", "==3.3.*", ">=2.6,<3.4"
_FAULTS: dict[str, KnownFault] = {}


def fault(
    ops: str,
    targets: str,
    kinds: str,
    *,
    paddle: str,
    trt: str | None = None,
    onnxruntime: str | None = None,
    side: str = "target",
) -> Callable[[Condition], Condition]:
    """Register a condition on one op of a failed program. Its docstring is the note, and its name the case's.

    `ops`, `targets` and `kinds` are names separated by spaces.
    """

    def register(condition: Condition) -> Condition:
        name, op_types = condition.__name__, tuple(ops.split())
        if name in _FAULTS:
            raise ValueError(f"two known faults are named {name}")
        _FAULTS[name] = KnownFault(
            name,
            " ".join((inspect.getdoc(condition) or "").split()),
            tuple(targets.split()),
            tuple(kinds.split()),
            VersionRanges(paddle, trt, onnxruntime=onnxruntime),
            Path(inspect.getfile(condition)).with_name("cases") / f"{name}.json",
            side,
            op_types,
            lambda check: any(condition(op, check) for op in sites(check.program, *op_types, layouts=check.layouts)),
        )
        return condition

    return register


def applies(condition: Condition, op: Site, check: FailedCheck) -> bool:
    """Whether a registered fault is about this op, whatever kind of failure the check has."""
    return op.type in _FAULTS[condition.__name__].op_types and bool(condition(op, check))


def all_faults() -> list[KnownFault]:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        import_module(module.name)
    return list(_FAULTS.values())
