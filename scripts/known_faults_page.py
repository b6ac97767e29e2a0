"""Writes docs/reference/known-faults.md from the catalogue."""

from __future__ import annotations

import re
from pathlib import Path

from autoscan import catalogue
from autoscan.faults.rule import Rule

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference" / "known-faults.md"
_INTRODUCTION = """\
# The list of known faults

The {count} faults that the catalogue has [rules](../known-faults.md) for, with the versions on which each was seen.
`autoscan replay --show-known CASE` shows one.

The side at fault is the `target`, the `reference` (plain Paddle), `both`, or a `convention` on which the two differ.
As a target, `reference` means that plain Paddle itself fails.

`python scripts/known_faults_page.py` writes this page from `programs/faults/`.
"""
_HEADER = "| fault and its case | ops | seen on | kind | side at fault | note |\n" + "| --- " * 6 + "|"


def page() -> str:
    faults = sorted(catalogue.known_faults(), key=lambda fault: (sorted(fault.targets), fault.name))
    sections: dict[str, list[str]] = {}
    for fault in faults:
        sections.setdefault(", ".join(sorted(fault.targets)), []).append(_row(fault))
    tables = ["\n".join([f"## {targets}\n", _HEADER, *rows, ""]) for targets, rows in sections.items()]
    return "\n".join([_INTRODUCTION.format(count=len(faults)), *tables])


def _row(fault: Rule) -> str:
    name = (
        f"[`{fault.name}`](../../programs/faults/{'/'.join(fault.case.parts[-3:])})"
        if fault.case
        else f"`{fault.name}`"
    )
    ops = ", ".join(f"`{op}`" for op in fault.op_types) or "any"
    note = fault.note + (f" On trust: {fault.unpredictable}." if fault.unpredictable else "")
    cells = [name, ops, f"`{fault.versions}`", ", ".join(fault.kinds), fault.side, _as_text(note)]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _as_text(note: str) -> str:
    """A note can hold code spans. Outside them, a formula's signs are no markup."""
    return re.sub(r"(`[^`]*`)|[*<]", lambda found: found[1] or f"\\{found[0]}", note)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
