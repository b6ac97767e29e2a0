"""Whether each tester passed, and the exit status that follows."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from autoscan.oracle.status import DECLINED, Status
from autoscan.report.report import Report, Scan
from autoscan.targets.registry import installed_targets

OK, FOUND, BAD_USAGE = 0, 1, 2
#: The statuses that make a tester which passed no check a skip, and not a failure.
_SKIPPING = (Status.KNOWN, Status.ACCEPTED, *DECLINED)


class Conclusion(NamedTuple):
    #: "passed", "failed", "skipped", or "error" for a tester that raised.
    outcome: str
    #: Why, unless the findings say it.
    reason: str = ""


def conclusion_of(report: Report, tester: str) -> Conclusion:
    if errors := [error for error in report.tester_errors if error["tester"] == tester]:
        outcome = "error" if any(error["is_usage"] for error in errors) else "failed"
        return Conclusion(outcome, " ".join(error["message"] for error in errors))
    scans = report.testers[tester]
    if any(scan.failed for scan in scans):
        return Conclusion("failed")
    if not scans:
        return Conclusion("skipped", report.excused.get(tester, "it has no target"))
    if not any(scan.generated for scan in scans) and not _is_whole(report):
        return Conclusion("skipped", "its programs are in other shards")
    most = max(scans, key=lambda scan: scan.generated)
    if most.invalid * 2 > (unfiltered := most.generated - most.filtered):
        why = _commonest([most], "invalid")
        return Conclusion(
            "failed",
            f"Paddle refuses {most.invalid} of its {unfiltered} programs. The commonest reason: {why}",
        )
    total = {name: sum(getattr(scan, name) for scan in scans) for name in ("checks", "passed", "skipped", "set_aside")}
    if any(scan.passed and (scan.values_compared or scan.nodes_compared or scan.built) for scan in scans):
        return Conclusion("passed")
    if total["checks"] > total["passed"] + total["skipped"] + total["set_aside"]:
        return Conclusion("skipped", _commonest(scans, *_SKIPPING, labelled=True))
    return Conclusion("failed", f"it checked nothing: {_why_empty(scans, most, total)}")


def exit_status(report: Report) -> int:
    outcomes = {conclusion_of(report, tester).outcome for tester in report.testers}
    if "error" in outcomes:
        return BAD_USAGE
    return FOUND if "failed" in outcomes or report.interrupted or is_empty(report) else OK


def is_empty(report: Report) -> bool:
    """Whether nothing was checked. A shard may have got only skips, so there the merged report decides."""
    return _is_whole(report) and not _checked_anything(report)


def _is_whole(report: Report) -> bool:
    return len(report.shards) != 1 or report.shards == ["1/1"]


def _checked_anything(report: Report) -> bool:
    return any(
        s.values_compared or s.nodes_compared or s.built or s.known or s.accepted or s.failed for s in report.scans
    )


def _why_empty(scans: list[Scan], most: Scan, total: dict[str, int]) -> str:
    if not most.generated:
        return "no program was drawn, because the time ran out or its strategies cannot be satisfied"
    if most.generated == most.filtered:
        return f"no valid program: is_program_valid or assume() filtered all {most.generated}"
    if not total["checks"]:
        return "it has no variant on these targets"
    if not total["passed"]:
        return f"every check was withheld ({_commonest(scans, 'skipped', 'set_aside', labelled=True)})"
    passing = {scan.target for scan in scans if scan.passed}
    if passing <= {target.name for target in installed_targets() if not target.computes_values}:
        return f"{', '.join(sorted(passing))} compares only node counts, and expected_trt_nodes gave none"
    return "no output had a finite value to compare"


def _commonest(scans: list[Scan], *statuses: str, labelled: bool = False) -> str:
    notes = sum((scan.notes for scan in scans), Counter[tuple[str, str]]())
    for (status, note), _ in notes.most_common():
        if status in statuses:
            return f"{status.replace('_', ' ')}: {note}" if labelled else note
    return "no reason given"
