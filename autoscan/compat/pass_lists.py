"""What the installed Paddle says about passes. A worker is asked, once for each question."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from autoscan.engine.pool import WorkerPool
from autoscan.paddle import pass_facts
from autoscan.targets.registry import load_target, target_names


@cache
def default_passes(pool: WorkerPool, family: str) -> Sequence[str]:
    """Empty for a back end that this wheel lacks, whose configuration will not run."""
    return pool.call(load_target(family).editable_passes) if family in target_names() else ()


@cache
def installed_name(pool: WorkerPool, name: str) -> str:
    """Passes were renamed from mkldnn to onednn a few at a time, so a tester's name may be either."""
    spellings = dict.fromkeys([name, name.replace("mkldnn", "onednn"), name.replace("onednn", "mkldnn")])
    return name if len(spellings) == 1 else next((s for s in spellings if pool.call(pass_facts.exists, s)), name)


@cache
def is_compatible(pool: WorkerPool, name: str) -> bool:
    """Whether the pass accepts the versions of the ops that this Paddle has."""
    return pool.call(pass_facts.accepts_op_versions, name)
