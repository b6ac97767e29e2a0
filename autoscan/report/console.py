"""The progress display and the summary. Users' text is never read as markup."""

from __future__ import annotations

import os
import shlex
import textwrap
import time
from collections import Counter
from pathlib import Path
from typing import IO, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from autoscan.engine import events
from autoscan.report.report import Report
from autoscan.report.standing import checked_anything, standing_of

_COLUMNS = {
    "programs": "generated", "filtered": "filtered", "invalid": "invalid", "checks": "checks",
    "values": "values_compared", "nodes": "nodes_compared", "built": "built", "reached": "reached",
    "skipped": "skipped", "unsupported": "unsupported", "undecided": "undecided", "n/a": "not_applicable",
    "set aside": "set_aside", "known": "known", "failed": "failed",
}  # fmt: skip
_ALWAYS_SHOWN = ("programs", "checks", "values", "nodes", "reached", "failed")
_MOST_NOTES = 40


def make_console(file: IO[str] | None = None, stderr: bool = False) -> Console:
    console = Console(file=file, stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200
    return console


class LiveProgress:
    """Shows notices and findings as they come, and on a terminal a bar."""

    def __init__(self, console: Console) -> None:
        self._console = console
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        self._bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._task = TaskID(0)
        self._said: set[str] = set()
        self._checks = self._found = 0
        self._started: float | None = None

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.ScanStarted():
                self._console.print(describe_environment(event.environment, event.seed), style="dim")
                self._task = self._bar.add_task("starting", total=event.seconds or event.programs)
                self._started = time.monotonic() if event.seconds else None
                self._bar.start()
            case events.Notice(text) if text not in self._said:
                self._said.add(text)
                self._console.print(text, style="yellow")
            case events.ProgramChecked(tester, result):
                self._checks += len(result.verdicts)
                text = f"{self._checks:,} checks, {self._found} found  {tester[-40:]:<24}"
                self._bar.update(self._task, description=text, advance=not result.trial.filtered)
                if self._started is not None:
                    self._bar.update(self._task, completed=time.monotonic() - self._started)
            case events.FaultFound(finding):
                self._found += 1
                self._console.print(f"found: {finding.tester} on {finding.target}, {finding.failure.kind}", style="red")

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()


def describe_environment(environment: dict[str, Any], seed: int | None) -> str:
    parts = [f"Paddle {environment.get('paddle')}"]
    if environment.get("trt_compiled"):
        parts.append(
            f"TensorRT {environment['trt_compiled']} compiled against, {environment['trt_loaded'] or 'none'} loaded"
        )
    return "; ".join([*parts, ", ".join(environment.get("gpus", ())) or "no GPU", f"seed {seed}"])


def describe_finding(finding: dict[str, Any]) -> str:
    times = f", met {finding['count']} times" if finding["count"] > 1 else ""
    known = f", known fault {finding['known_fault']}" if finding["known_fault"] else ""
    lines = [
        finding["message"],
        "",
        *finding["program"],
        "",
        f"autoscan replay {'--show-known ' * bool(known)}{shlex.quote(short_path(finding['case']))}",
    ]
    title = f"{finding['kind']}: {finding['tester']} on {finding['target']} ({finding['variant']}{known}{times})"
    return title + "\n" + textwrap.indent("\n".join(lines), "  ")


def short_path(path: str) -> str:
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path


def print_summary(console: Console, report: Report, with_findings: bool = True) -> None:
    if report.scans:
        console.print(_table(report), soft_wrap=False)
    _print_notes(console, report)
    for finding in report.findings.values() if with_findings else ():
        title, _, body = describe_finding(finding).partition("\n")
        console.print(Text.assemble("\n", (title, "bold red"), "\n", body))
    for lone in report.not_repeated:
        console.print(
            f"\nnot repeated in a fresh worker, so no finding: {lone['kind']} of {lone['tester']} on {lone['target']}. "
            f"It is saved with the programs before it in {short_path(str(Path(lone['case']).parent))}",
            style="yellow",
        )
    console.print()
    standings = {tester: standing_of(report, tester) for tester in report.testers}
    for tester, (outcome, reason) in standings.items():
        if reason and (outcome == "error" or not report.interrupted):
            console.print(f"{outcome}: {tester}: {reason}", style="yellow" if outcome == "skipped" else "red")
    for notice in report.notices:
        console.print(notice, style="yellow")
    if report.interrupted:
        console.print("Interrupted: these results are partial.", style="yellow")
    elif not checked_anything(report):
        console.print("Nothing was checked.", style="red")
    console.print(_last_line(report, Counter(standing.outcome for standing in standings.values())), style="bold")


def _table(report: Report) -> Table:
    shown = {
        title: name
        for title, name in _COLUMNS.items()
        if title in _ALWAYS_SHOWN or any(getattr(scan, name) for scan in report.scans)
    }
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column("tester", overflow="fold", min_width=8)
    table.add_column("target", no_wrap=True)
    for title in shown:
        table.add_column(title, justify="right", overflow="fold")
    for scan in report.scans:
        counts = [f"{getattr(scan, name):,}" for name in shown.values()]
        table.add_row(Text(scan.tester), Text(scan.target), *counts, style="red" if scan.failed else None)
    return table


def _print_notes(console: Console, report: Report) -> None:
    notes: Counter[tuple[str, str, str]] = Counter()
    for scan in report.scans:
        notes.update({(status, scan.target, note): count for (status, note), count in scan.notes.items()})
    if notes:
        console.print()
    for (status, target, note), count in sorted(notes.most_common(_MOST_NOTES)):
        console.print(f"{status.replace('_', ' ')} on {target}, {count:,}x: {note[:300]}", style="dim")
    if len(notes) > _MOST_NOTES:
        console.print(f"... and {len(notes) - _MOST_NOTES} rarer notes, which the JSON report lists", style="dim")


def _last_line(report: Report, outcomes: Counter[str]) -> str:
    values, nodes = (
        sum(getattr(scan, name) for scan in report.scans) for name in ("values_compared", "nodes_compared")
    )
    testers = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
    found = f"{len(report.findings) or 'no'} finding{'s' * (len(report.findings) != 1)}"
    return (
        f"Testers: {testers or 'none'}. Values compared in {values:,} checks and node counts in {nodes:,}; "
        f"{found} ({report.seconds:.1f} s, seed {report.seed})."
    )
