"""The error that means bad input rather than a finding."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(Exception):
    """Bad usage, bad input or a missing target. The message names the cause and what to do."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choices, or nothing."""
    near = get_close_matches(word, list(choices), n=3)
    return f" Did you mean {' or '.join(near)}?" if near else ""
