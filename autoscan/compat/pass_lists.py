"""What the installed Paddle says about passes. A worker is asked, once for each question."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from autoscan.engine.session import Session
from autoscan.targets.paddle import cpu_passes, pass_facts
from autoscan.targets.paddle.predictor import Setup, pass_list


@cache
def default_passes(session: Session, family: str) -> Sequence[str]:
    """Empty for a back end that this wheel lacks, whose configuration will not run."""
    if family in ("passes", "onednn"):
        return session.call(cpu_passes.default_passes, family == "onednn")
    if family == "tensorrt" and session.machine.trt_compiled:
        return session.call(pass_list, Setup([("enable_use_gpu", 1), ("enable_tensorrt_engine",)]))
    return []


@cache
def installed_name(session: Session, name: str) -> str:
    """Passes were renamed from mkldnn to onednn a few at a time, so a tester's name may be either."""
    spellings = dict.fromkeys([name, name.replace("mkldnn", "onednn"), name.replace("onednn", "mkldnn")])
    return name if len(spellings) == 1 else next((s for s in spellings if session.call(pass_facts.exists, s)), name)


@cache
def is_compatible(session: Session, name: str) -> bool:
    """Whether the pass accepts the versions of the ops that this Paddle has."""
    return session.call(pass_facts.accepts_op_versions, name)
