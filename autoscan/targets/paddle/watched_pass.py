"""Where in a list of passes the op list is taken."""

from __future__ import annotations

from collections.abc import Sequence

from autoscan.errors import UsageError


def place_after(name: str, passes: Sequence[str]) -> int:
    """How many passes have run by then. Of a pass that is listed twice, the later run counts."""
    if name not in passes:
        raise UsageError(f"the op list is to be taken after {name}, which is not among the passes that run")
    return len(passes) - list(reversed(passes)).index(name)
