"""Reading a JSON report, of this release or an earlier one."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

from jinja2 import UndefinedError

from autoscan.errors import UsageError
from autoscan.program.document import Node, Wrong, read_json
from autoscan.report.console import describe_finding
from autoscan.report.page import render_page
from autoscan.report.report import FORMAT, WITH_CASES, Report


def merge_file(report: Report, path: Path) -> None:
    try:
        root = Node(read_json(path), "")
        if "scans" not in root.of(dict):
            raise Wrong("it is not a report. `--report FILE.json` writes one.")
        if (version := root["format"].of(int)) != FORMAT:
            raise root["format"].wrong(f"this autoscan reads format {FORMAT}, not {version}")
        for key in WITH_CASES:
            for entry in root.optional(key, lambda node: node.each(lambda item: item), []):
                entry.value["case"] = str(path.parent / entry["case"].text())
        _require_whole(root.value)
    except Wrong as error:
        raise UsageError(f"{path}: {error}") from None
    report.merge(root.value)


def absent_shards(shards: Collection[str]) -> list[str]:
    counts = sorted({int(shard.partition("/")[2]) for shard in shards})
    return [name for count in counts for number in range(1, count + 1) if (name := f"{number}/{count}") not in shards]


def _require_whole(document: dict[str, Any]) -> None:
    """The page reads every part of a report, so one that it can show is whole."""
    try:
        (alone := Report()).merge(document)
        absent_shards(alone.shards)
        render_page(alone)
        list(map(describe_finding, alone.findings.values()))
    except (LookupError, TypeError, ValueError, AttributeError, UndefinedError) as error:
        raise Wrong(f"it is a damaged report ({type(error).__name__}: {error}). Run its scan again.") from None
