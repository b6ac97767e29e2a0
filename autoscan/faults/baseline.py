"""The baseline file: the faults that a user has accepted, as JSON for their own repository."""

from __future__ import annotations

import fcntl
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from autoscan.errors import UsageError
from autoscan.faults.entry import Entry, read_entry
from autoscan.faults.rule import Rule
from autoscan.files import write_whole
from autoscan.program.case import layout
from autoscan.program.document import Node, Wrong, read_json

FORMAT = 1
Document = dict[str, Any]


def load_baseline(path: Path, catalogue: Sequence[Rule], may_be_absent: bool) -> list[Entry]:
    if not path.exists():
        if may_be_absent:
            return []
        raise UsageError(f"there is no baseline {path}. Add --baseline-update to create it.")
    with _named(path):
        entries = _root(path)["entries"].each(lambda node: read_entry(node, path.parent, catalogue))
        if twice := [name for name, count in Counter(entry.name for entry in entries).items() if count > 1]:
            raise Wrong(f"two entries are named {twice[0]!r}. Keep one.")
    return entries


def update_baseline(path: Path, added: Iterable[Document], dropped: Collection[str]) -> None:
    """The file is read again under a lock, since another scan or its owner may have changed it meanwhile."""
    with _named(path), _locked(path.parent):
        old = _root(path).value if path.exists() else None
        document = old or {"autoscan_baseline": FORMAT, "entries": []}
        kept = {entry["name"]: entry for entry in document["entries"] if entry["name"] not in dropped}
        entries = {entry["name"]: entry for entry in added} | kept
        if old is None or entries != {entry["name"]: entry for entry in old["entries"]}:
            write_whole(path, layout(document | {"entries": [entries[name] for name in sorted(entries)]}) + "\n")


def _root(path: Path) -> Node:
    root = Node(read_json(path), "")
    if "autoscan_baseline" not in root.of(dict):
        raise Wrong('it is not a baseline, which has the key "autoscan_baseline". Name another file.')
    if (version := root["autoscan_baseline"].of(int)) != FORMAT:
        raise root["autoscan_baseline"].wrong(f"this autoscan reads format {FORMAT}, not {version}")
    root["entries"].each(lambda entry: entry["name"].text())
    return root


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except Wrong as error:
        raise UsageError(f"{path}: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot update {path}: {error.strerror}.") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
