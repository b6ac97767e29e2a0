"""Where a scan's results may be written: never over an input, another output, or a file of another kind."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path

from autoscan.errors import UsageError
from autoscan.files import is_stream, require_writable

#: By option: what it writes, and the patterns that such a file has.
_KINDS = {
    "report": ("a report", [rb"\A\s*\{", rb'"format"\s*:', rb'"scans"\s*:\s*\[', rb'"findings"\s*:\s*\[']),
    "html": ("a page", [rb"\A\s*<!DOCTYPE html>", rb"<title>autoscan: "]),
    "junit": ("JUnit XML", [rb'\A\s*(<\?xml[^>]*>\s*)?<testsuites name="autoscan"']),
}
_MOST_READ = 256 << 20


def require_apart(outputs: Mapping[str, Path], inputs: Iterable[Path]) -> None:
    """`outputs` are by option. A stream takes any number of them."""
    files = {option: path for option, path in outputs.items() if not is_stream(path)}
    for (option, path), (other_option, other) in combinations(files.items(), 2):
        if _is_same(path, other):
            raise UsageError(f"--{option} and --{other_option} both name {path}. Give each a place of its own.")
    for used in inputs:
        for option, path in files.items():
            if option != "out" and _is_same(path, used):
                raise UsageError(f"--{option} would overwrite {used}, which this run also uses. Name another file.")


def require_replaceable(option: str, path: Path) -> None:
    if is_stream(path):
        return
    place = Path(os.path.realpath(path))
    if os.path.isdir(place):
        raise UsageError(f"cannot write --{option} to {path}: it is a folder. Name a file.")
    require_writable(place.parent, f"--{option}")
    if not os.path.lexists(place) or option not in _KINDS:
        return
    kind, patterns = _KINDS[option]
    try:
        with place.open("r+b") as file:
            content = file.read(_MOST_READ)
    except OSError as error:
        raise UsageError(f"cannot write --{option} to {path}: {error.strerror}. Name another file.") from None
    if content.strip() and not all(re.search(pattern, content) for pattern in patterns):
        raise UsageError(
            f"--{option} would overwrite {path}, which is not {kind} that autoscan wrote. "
            f"Give --{option} the name of another file, or delete that one."
        )


def _is_same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
