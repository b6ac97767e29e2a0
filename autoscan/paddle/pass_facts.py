"""Small questions about Paddle's legacy passes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from autoscan.errors import UsageError
from autoscan.paddle import wheel


@cache
def exists(name: str) -> bool:
    try:
        wheel.core().get_pass(name)
    except (ValueError, RuntimeError):
        return False
    return True


def exists_in_new_ir(name: str) -> bool:
    if not wheel.is_paddle3():
        return False
    try:
        wheel.paddle().pir.PassManager().add_pass(name, {})
    except ValueError:
        return False
    return True


def accepts_op_versions(name: str) -> bool:
    return wheel.core().PassVersionChecker.IsCompatible(name)


def place_after(name: str, passes: Sequence[str]) -> int:
    """How many passes have run by then. Of a pass that is listed twice, the later run counts."""
    if name not in passes:
        raise UsageError(f"the op list is to be taken after {name}, which is not among the passes that run")
    return len(passes) - list(reversed(passes)).index(name)
