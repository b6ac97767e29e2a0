"""Whose fault an exception is: the user's, or autoscan's own."""

import sys
import traceback
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from types import FrameType

#: The packages whose frames say nothing about a tester.
_NOT_THE_USERS = {"autoscan", "hypothesis", "numpy", "packaging", "_pytest", "pluggy", *sys.stdlib_module_names}


class UsageError(Exception):
    """Bad usage, bad input or a missing target. The message names the cause and what to do."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choices, or nothing."""
    near = nearest(word, choices)
    return f" Did you mean {' or '.join(near)}?" if near else ""


def nearest(word: str, choices: Iterable[str], likeness: float = 0.6) -> list[str]:
    """Up to three choices, whatever their letter case. One that differs in nothing else comes alone."""
    by_lower = {choice.lower(): choice for choice in choices}
    near = [word.lower()] if word.lower() in by_lower else get_close_matches(word.lower(), by_lower, 3, likeness)
    return [by_lower[choice] for choice in near]


def as_spelt_in(word: str, choices: Collection[str]) -> str:
    """The choice that a user means in another letter case, or else the word as it is."""
    return word if word in choices else next((choice for choice in choices if choice.lower() == word.lower()), word)


def describe_error(error: Exception) -> str:
    """What the user's code raised, with its last line that was running. With no such line, the bug is ours."""
    if isinstance(error, UsageError):
        return str(error)
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    # The line that called Paddle says more than one inside it.
    for frame, line in sorted(frames, key=lambda entry: _package_of(entry[0]) == "paddle"):
        if _package_of(frame) not in _NOT_THE_USERS:
            code = frame.f_code
            return f"{code.co_name} raised {type(error).__name__}: {error} ({code.co_filename}, line {line})"
    return describe_bug(error)


def _package_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]


def describe_bug(error: Exception) -> str:
    trace = "".join(traceback.format_exception(error)).rstrip()
    return f"this is a bug in autoscan. Please report it with this traceback:\n{trace}"
