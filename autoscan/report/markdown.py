"""Users' text inside Markdown."""

from __future__ import annotations

import re


def code(text: str) -> str:
    text = " ".join(text.split())
    return _fence(text, 1).join(["", f" {text} " if "`" in text else text, ""])


def block(lines: list[str]) -> str:
    text = "\n".join(lines)
    return _fence(text, 3).join(["", f"\n{text}\n", ""])


def _fence(text: str, least: int) -> str:
    """More backticks than the text has in a row, so that a user's text stays text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
