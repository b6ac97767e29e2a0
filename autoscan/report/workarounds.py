"""The way out for the owner of a model, in words."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

_MOST_PLACES = 4


def describe_places(places: Sequence[dict[str, Any]]) -> str:
    shown = [f"{', '.join(place['tensors'])} ({' + '.join(place['op_types'])})" for place in places[:_MOST_PLACES]]
    return "; ".join(shown) + f"; and {len(places) - _MOST_PLACES} more" * (len(places) > _MOST_PLACES)


def workaround_lines(finding: dict[str, Any]) -> list[str]:
    """Nothing for a finding that is not of a whole model."""
    if not (tried := finding.get("workaround_tried")):
        return []
    if finding["workaround"] is None:
        return [f"No workaround on {finding['target']}: {tried['why_none']}."]
    before, after = (
        "failed" if seconds is None else f"took {seconds * 1000:.3g} ms" if seconds < 1 else f"took {seconds:.3g} s"
        for seconds in (tried["seconds_before"], tried["seconds_after"])
    )
    timing = [f"  # A run {before} before, and {after} with this."] * (tried["seconds_after"] is not None)
    again = shlex.join(finding["workaround"]) or "no --config"
    return [
        f"Workaround on {finding['target']}, with which the whole model agreed. After the rest of the configuration:",
        *(f"  {line}" for line in tried["lines"]),
        *timing,
        f"  # To check it again, run autoscan model with {again}",
    ]


def describe_workarounds(findings: Sequence[dict[str, Any]]) -> Iterator[str]:
    """A target's findings share one."""
    for lines in dict.fromkeys(filter(None, (tuple(workaround_lines(finding)) for finding in findings))):
        yield from ("", *lines)
