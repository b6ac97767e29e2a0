"""The reasons for skips, known faults and the like, gathered over a whole scan."""

from __future__ import annotations

from dataclasses import dataclass, field

from autoscan.report.report import Report

#: What a tester's author wrote down comes before what a back end said.
_FIRST = ("skipped", "known")


@dataclass
class Note:
    status: str
    text: str
    count: int = 0
    targets: dict[str, None] = field(default_factory=dict)
    testers: dict[str, None] = field(default_factory=dict)


def gathered_notes(report: Report) -> list[Note]:
    """By status, and within one the commonest first."""
    notes: dict[tuple[str, str], Note] = {}
    for scan in report.scans:
        for (status, text), count in scan.notes.items():
            note = notes.setdefault((status, text), Note(status.replace("_", " "), text))
            note.count += count
            note.targets[scan.target] = note.testers[scan.tester] = None
    return sorted(notes.values(), key=lambda note: (note.status not in _FIRST, note.status, -note.count, note.text))
