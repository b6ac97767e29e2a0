"""A scan's results as counts, which the JSON file, the console and pytest all read."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from autoscan.engine import events
from autoscan.engine.finding import Finding
from autoscan.engine.results import Result, Verdict
from autoscan.files import write_whole
from autoscan.oracle.failure import error_signature
from autoscan.oracle.status import Status
from autoscan.program.check import Check
from autoscan.report.entry import finding_entry

FORMAT = 1
GRAPHS, LAYERS = "graphs", "layers"
#: The testers that aim at every pass.
GENERATORS = GRAPHS, LAYERS
#: A long scan must not grow without bound, so further distinct notes are counted together.
_MOST_NOTES = 200
#: The lists whose entries name a case.
WITH_CASES = ("findings", "accepted", "not_repeated")
#: What a finding in the first release's report lacks.
_LATER_KEYS = {"side": None, "regression": False, "against": None, "flaky": None}


@dataclass
class Scan:
    """One tester on one target. `generated` to `invalid` count programs, and the rest count checks."""

    tester: str
    target: str
    op_types: set[str] = field(default_factory=set)
    generated: int = 0
    filtered: int = 0
    invalid: int = 0
    checks: int = 0
    passed: int = 0
    failed: int = 0
    known: int = 0
    accepted: int = 0
    skipped: int = 0
    unsupported: int = 0
    undecided: int = 0
    not_applicable: int = 0
    set_aside: int = 0
    #: Of those that are known or accepted, the ones that were not held against a stated failure.
    on_trust: int = 0
    reached: int = 0
    values_compared: int = 0
    nodes_compared: int = 0
    built: int = 0
    seconds: float = 0.0
    #: How often each (status, reason) came up.
    notes: Counter[tuple[str, str]] = field(default_factory=Counter)
    #: For each pass that ran, the checks in which it changed the program.
    passes: Counter[str] = field(default_factory=Counter)

    @property
    def statuses(self) -> dict[str, int]:
        return {status.value: getattr(self, status) for status in Status}

    def count_program(self, result: Result) -> None:
        self.generated += 1
        self.filtered += result.trial.filtered
        if result.invalid is not None:
            self.invalid += 1
            kind = error_signature(result.invalid)
            alike = (note for status, note in self.notes if status == "invalid" and error_signature(note) == kind)
            self.note("invalid", next(alike, result.invalid))

    def count_check(self, verdict: Verdict, op_types: list[str]) -> None:
        self.checks += 1
        setattr(self, verdict.status, getattr(self, verdict.status) + 1)
        self.on_trust += verdict.is_on_trust and verdict.status is not Status.FAILED
        self.reached += verdict.reached
        self.values_compared += verdict.values_compared
        self.nodes_compared += verdict.nodes_compared
        self.built += verdict.built
        self.seconds += verdict.seconds
        self.passes.update({name: int(changed) for name, changed in verdict.passes.items()})
        if verdict.values_compared or verdict.nodes_compared or verdict.built or verdict.failure:
            self.op_types.update(op_types)
        if verdict.note and verdict.status is not Status.FAILED:
            self.note(verdict.status.value, verdict.note)
        for remark in verdict.remarks:
            self.note("remark", remark)

    def note(self, status: str, text: str) -> None:
        has_room = (status, text) in self.notes or len(self.notes) < _MOST_NOTES
        self.notes[status, text if has_room else "other reasons"] += 1

    def to_dict(self) -> dict[str, Any]:
        notes = [{"status": status, "note": note, "count": n} for (status, note), n in sorted(self.notes.items())]
        return vars(self) | {
            "op_types": sorted(self.op_types),
            "seconds": round(self.seconds, 3),
            "notes": notes,
            # Which passes never fired is worth knowing only of a generator that aims at all of them.
            "passes": {name: n for name, n in sorted(self.passes.items()) if n or self.tester in GENERATORS},
        }

    def add(self, other: dict[str, Any]) -> None:
        for name in (f.name for f in fields(self) if f.type in ("int", "float")):
            setattr(self, name, getattr(self, name) + other.get(name, 0))
        self.op_types.update(other["op_types"])
        self.passes.update(other.get("passes", {}))
        self.notes.update({(entry["status"], entry["note"]): entry["count"] for entry in other.get("notes", ())})


class Report:
    """Call it with each event."""

    def __init__(self) -> None:
        self.environment: dict[str, Any] = {}
        self.seed: int | None = None
        self.seconds, self.interrupted = 0.0, False
        self.testers: dict[str, list[Scan]] = {}
        self.notices: list[str] = []
        self.findings: dict[str, dict[str, Any]] = {}
        self.accepted: dict[str, dict[str, Any]] = {}
        self.fixed: set[str] = set()
        self.added_entries: dict[str, dict[str, Any]] = {}
        self.dropped_entries: set[str] = set()
        #: The parts of a scan that it holds, as "I/N".
        self.shards: list[str] = []
        #: The lists that only some reports have, such as a model's plans.
        self._other_lists: dict[str, list[Any]] = {}
        self.not_repeated: list[dict[str, Any]] = []
        self.tester_errors: list[dict[str, Any]] = []
        self.excused: dict[str, str] = {}

    @property
    def scans(self) -> list[Scan]:
        return [scan for scans in self.testers.values() for scan in scans]

    @property
    def ordered_findings(self) -> list[dict[str, Any]]:
        """Regressions first."""
        return sorted(self.findings.values(), key=lambda finding: not finding["regression"])

    def scan_of(self, tester: str, target: str) -> Scan:
        scans = self.testers.setdefault(tester, [])
        if not any(scan.target == target for scan in scans):
            scans.append(Scan(tester, target))
        return next(scan for scan in scans if scan.target == target)

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.ScanStarted():
                self.environment, self.seed = event.environment, event.seed
                self.shards = [str(event.shard)] if event.shard else []
                for tester, targets in event.testers.items():
                    self.testers.setdefault(tester, [])
                    for target in targets:
                        self.scan_of(tester, target)
            case events.Notice(text) if text not in self.notices:
                self.notices.append(text)
            case events.ProgramChecked(tester, result):
                op_types = result.trial.program.op_types if result.trial.program else []
                for verdict in result.verdicts:
                    self.scan_of(tester, verdict.check.target).count_check(verdict, op_types)
                for scan in self.testers[tester]:
                    scan.count_program(result)
            case events.FaultFound(finding):
                self._count(finding, finding.evidence.check)
            case events.FaultMetAgain(finding, check):
                self._count(finding, check)
            case events.FaultFixed(name):
                self.fixed.add(name)
            case events.EntryAdded(document):
                self.added_entries[document["name"]] = document
            case events.EntryDropped(name):
                self.dropped_entries.add(name)
            case events.FailureNotRepeated(tester, target, failure, case, earlier, frequency):
                entry = {
                    "kind": failure.kind,
                    "tester": tester,
                    "target": target,
                    "message": failure.headline,
                    "flaky": frequency._asdict(),
                }
                self.not_repeated.append(entry | {"case": str(case), "earlier_cases": list(map(str, earlier))})
            case events.TesterFailed(tester, message, is_usage):
                self.tester_errors.append({"tester": tester, "message": message, "is_usage": is_usage})
            case events.TesterSkipped(tester, reason):
                self.excused[tester] = reason
            case events.ScanFinished(seconds, interrupted):
                self.seconds += seconds
                self.interrupted |= interrupted

    def _count(self, finding: Finding, check: Check) -> None:
        entries = self.accepted if finding.accepted_by else self.findings
        if finding.identity not in entries:
            entries[finding.identity] = finding_entry(finding)
        # A setting that the check happened to have is not named.
        variant = replace(check.variant, settings=finding.evidence.check.variant.settings)
        _add_meetings(entries[finding.identity], 1, [str(variant)])

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "environment": self.environment,
            "seed": self.seed,
            "seconds": round(self.seconds, 3),
            "interrupted": self.interrupted,
            "notices": self.notices,
            "testers": list(self.testers),
            "scans": [scan.to_dict() for scan in self.scans],
            "findings": self.ordered_findings,
            "accepted": list(self.accepted.values()),
            "fixed": sorted(self.fixed),
            "not_repeated": self.not_repeated,
            "tester_errors": self.tester_errors,
            "excused": self.excused,
            "shards": self.shards,
            "added_entries": list(self.added_entries.values()),
            "dropped_entries": sorted(self.dropped_entries),
        } | self._other_lists

    def merge(self, other: dict[str, Any]) -> None:
        """Add another report, as `to_dict` gave it."""
        self.environment = self.environment or other["environment"]
        self.seed = other["seed"] if self.seed is None else self.seed
        self.seconds += other["seconds"]
        self.interrupted |= other["interrupted"]
        self.notices += [text for text in other["notices"] if text not in self.notices]
        for tester in other["testers"]:
            self.testers.setdefault(tester, [])
        for scan in other["scans"]:
            self.scan_of(scan["tester"], scan["target"]).add(scan)
        for key, entries in (("findings", self.findings), ("accepted", self.accepted)):
            for finding in other.get(key, ()):
                entry = entries.setdefault(finding["id"], finding | _LATER_KEYS | finding | {"count": 0})
                _add_meetings(entry, finding["count"], finding["variants"])
        self.added_entries |= {entry["name"]: entry for entry in other.get("added_entries", ())}
        self.dropped_entries.update(other.get("dropped_entries", ()))
        self.shards += other.get("shards", ())
        for key in other.keys() - Report().to_dict().keys():
            if isinstance(other[key], list):
                self._other_lists.setdefault(key, []).extend(other[key])
        self.fixed.update(other.get("fixed", ()))
        self.not_repeated += other["not_repeated"]
        self.tester_errors += other["tester_errors"]
        self.excused |= other["excused"]

    def write(self, path: Path) -> None:
        """Cases that lie under the report's folder are named relative to it, so that the two can move together."""

        def placed(entry: dict[str, Any]) -> dict[str, Any]:
            case = Path(entry["case"])
            return entry | {"case": str(case.relative_to(path.parent) if case.is_relative_to(path.parent) else case)}

        document = self.to_dict()
        document |= {key: list(map(placed, document[key])) for key in WITH_CASES}
        write_whole(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")


def _add_meetings(entry: dict[str, Any], count: int, variants: list[str]) -> None:
    entry["count"] += count
    entry["variants"] = sorted({*entry["variants"], *variants})
