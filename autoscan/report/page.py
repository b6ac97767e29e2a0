"""One self-contained HTML page for a scan."""

from __future__ import annotations

from collections import Counter
from typing import Any

from autoscan.report import pictures
from autoscan.report.conclusion import conclusion_of
from autoscan.report.console import (
    describe_accepted,
    describe_environment,
    known_fault_lines,
    last_line,
    replay_command,
)
from autoscan.report.entry import third_opinion
from autoscan.report.notes import gathered_notes
from autoscan.report.rendering import render
from autoscan.report.report import Report, Scan


def render_page(report: Report) -> str:
    targets = list(dict.fromkeys(scan.target for scan in report.scans))
    first_findings = {(entry["tester"], entry["target"]): entry["id"] for entry in reversed(report.findings.values())}
    cells = {(s.tester, s.target): _cell(s, first_findings.get((s.tester, s.target))) for s in report.scans}
    conclusions = {tester: conclusion_of(report, tester) for tester in report.testers}
    return render(
        "page.html.jinja",
        report=report,
        environment=describe_environment(report.environment, report.seed),
        summary=last_line(report, Counter(conclusion.outcome for conclusion in conclusions.values())),
        known_faults=list(known_fault_lines(report)),
        targets=targets,
        cells=cells,
        op_types={
            tester: sorted(set().union(*(s.op_types for s in scans))) for tester, scans in report.testers.items()
        },
        conclusions=conclusions,
        notes=gathered_notes(report),
        pictures=pictures,
        accepted=list(map(describe_accepted, report.accepted.values())),
        third_opinion=third_opinion,
        replay_command=replay_command,
    )


def _cell(scan: Scan, finding: str | None) -> dict[str, Any]:
    """A pass that compared nothing must not look like one that did."""
    compared = scan.values_compared or scan.nodes_compared or scan.built
    state = (
        "failed"
        if scan.failed
        else "known"
        if scan.known or scan.accepted
        else "passed"
        if scan.passed and compared
        else "idle"
    )
    counts = [f"{count:,} {status.replace('_', ' ')}" for status, count in scan.statuses.items() if count]
    return {"state": state, "text": ", ".join(counts) or "no checks", "scan": scan, "finding": finding}
