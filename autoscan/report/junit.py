"""A scan as JUnit XML: a suite for each target, with a test case for each tester."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree

from autoscan.report.conclusion import conclusion_of, exit_status
from autoscan.report.console import describe_accepted, describe_finding
from autoscan.report.report import Report, Scan

#: XML 1.0 cannot hold these, even escaped.
_FORBIDDEN = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(report: Report) -> bytes:
    root, suites = ElementTree.Element("testsuites", name="autoscan"), dict[str, ElementTree.Element]()
    for tester, scans in report.testers.items():
        for scan in scans or [Scan(tester, "no target")]:
            if scan.target not in suites:
                suites[scan.target] = _add(root, "testsuite", name=scan.target)
            case = _add(suites[scan.target], "testcase", classname=scan.target, name=tester, time=f"{scan.seconds:.3f}")
            _describe(case, report, scan)
    if exit_status(report) and root.find(".//failure") is None and root.find(".//error") is None:
        suites[""] = _add(root, "testsuite", name="autoscan")
        why = "the results are partial" if report.interrupted else "nothing was checked"
        _add(_add(suites[""], "testcase", classname="autoscan", name="scan"), "error", message=why)
    for element in (root, *suites.values()):
        element.set("tests", str(len(element.findall(".//testcase"))))
        element.attrib |= {count: str(len(element.findall(f".//{tag}"))) for count, tag in _COUNTED.items()}
    root.set("time", f"{report.seconds:.3f}")
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _describe(case: ElementTree.Element, report: Report, scan: Scan) -> None:
    def own(findings: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
        return [finding for finding in findings if (finding["tester"], finding["target"]) == (scan.tester, scan.target)]

    outcome, reason = conclusion_of(report, scan.tester)
    if findings := own(report.ordered_findings):
        text = "\n\n".join(map(describe_finding, findings))
        _add(case, "failure", text, type=findings[0]["kind"], message=findings[0]["message"].partition("\n")[0])
    elif reason:
        _add(case, {"failed": "failure"}.get(outcome, outcome), reason, message=reason.partition("\n")[0])
    elif not (scan.passed and (scan.values_compared or scan.nodes_compared or scan.built)):
        _add(case, "skipped", message="it passed no check on this target")
    counts = ", ".join(f"{count} {status}" for status, count in scan.statuses.items() if count)
    _add(case, "system-out", "\n".join([counts, *map(describe_accepted, own(report.accepted.values()))]))


def _add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: str) -> ElementTree.Element:
    def legal(text: str) -> str:
        return _FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)

    element = ElementTree.SubElement(parent, tag, {name: legal(value) for name, value in attributes.items()})
    element.text = legal(text)
    return element
