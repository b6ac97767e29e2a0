"""What a test framework is told about one tester."""

from __future__ import annotations

from autoscan.report.console import describe_finding
from autoscan.report.report import Report
from autoscan.report.standing import Standing, standing_of


def conclusion(report: Report, tester: str) -> Standing:
    """The tester's standing, with its findings in the reason of a failure."""
    outcome, reason = standing_of(report, tester)
    if outcome in ("passed", "skipped"):
        return Standing(outcome, reason)
    findings = [describe_finding(finding) for finding in report.findings.values() if finding["tester"] == tester]
    return Standing(outcome, "\n\n".join(filter(None, [reason and f"{tester}: {reason}", *findings])))
