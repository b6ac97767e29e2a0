"""What GitHub Actions shows of a scan: annotations, and a summary of the step."""

from __future__ import annotations

import os
import secrets
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from autoscan.errors import UsageError
from autoscan.report.conclusion import conclusion_of, exit_status
from autoscan.report.console import describe_accepted, describe_finding, finding_title, known_fault_lines, last_line
from autoscan.report.markdown import block, code
from autoscan.report.report import Report

#: GitHub drops a whole summary above 1 MiB.
_MOST_FINDINGS, _LONGEST_TEXT = 30, 8000


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


@contextmanager
def no_commands(write: Callable[[str], Any] = print) -> Iterator[None]:
    """The runner obeys any line of a log that looks like a command, and a user's text might."""
    token = secrets.token_hex(16)
    if is_running():
        write(f"::stop-commands::{token}")
    try:
        yield
    finally:
        if is_running():
            write(f"::{token}::")


def annotation_lines(report: Report) -> Iterator[str]:
    """Lines for the log."""
    for tester, title, text in _problems(report) if is_running() else ():
        file = tester.partition("::")[0]
        place = f"file={_property(os.path.relpath(file))}," if os.path.isfile(file) else ""
        yield f"::error {place}title={_property(title)}::{_escaped(text)}\n"


def write_step_summary(report: Report) -> None:
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    outcomes = Counter(conclusion_of(report, tester).outcome for tester in report.testers)
    parts = [f"## autoscan {'failed' if exit_status(report) else 'passed'}", block([last_line(report, outcomes)])]
    parts += [f"### {code(title)}\n\n{block([text])}" for _, title, text in _problems(report)]
    if lines := [*known_fault_lines(report), *map(describe_accepted, list(report.accepted.values())[:_MOST_FINDINGS])]:
        parts.append(block([line[:_LONGEST_TEXT] for line in lines]))
    try:
        with open(path, "a", encoding="utf-8", errors="backslashreplace") as file:
            file.write("\n\n".join(parts) + "\n\n")
    except OSError as error:
        raise UsageError(f"cannot write the step's summary to {path}: {error.strerror}.") from None


def _problems(report: Report) -> list[tuple[str, str, str]]:
    """The tester, a title and a text for each thing that fails the scan."""
    problems = [(f["tester"], finding_title(f), describe_finding(f)) for f in report.ordered_findings]
    for tester in report.testers:
        outcome, reason = conclusion_of(report, tester)
        if reason and outcome != "skipped":
            problems.append((tester, f"{outcome}: {tester}", reason))
    return [(tester, title, text[:_LONGEST_TEXT]) for tester, title, text in problems[:_MOST_FINDINGS]]


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _escaped(text).replace(":", "%3A").replace(",", "%2C")
