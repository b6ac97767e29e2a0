"""The progress display and the summary. Users' text is never read as markup."""

from __future__ import annotations

import os
import shlex
import textwrap
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import IO, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from autoscan.engine import events
from autoscan.engine.results import Result
from autoscan.oracle.status import Status
from autoscan.report.conclusion import Conclusion, conclusion_of, is_empty
from autoscan.report.entry import third_opinion
from autoscan.report.notes import gathered_notes
from autoscan.report.report import GENERATORS, Report, Scan
from autoscan.report.workarounds import describe_places

_COLUMNS = {
    "programs": "generated", "checks": "checks", "values": "values_compared", "nodes": "nodes_compared",
    "reached": "reached", "failed": "failed",
}  # fmt: skip
#: These are mostly zero, so they go on a line below the table.
_OTHER_COUNTS = (
    "filtered", "invalid", "built", "known", "accepted",
    "skipped", "unsupported", "undecided", "not_applicable", "set_aside",
)  # fmt: skip
#: With more rows, the table has one for each target and one for each scan that failed.
_MOST_ROWS = 24
_MOST_NOTES, _MOST_NOTES_OF_A_LARGE_SCAN = 20, 4
_MOST_FULL_FINDINGS = 10
_MOST_SKIPS = 5
_MOST_FRAMES = 4
_IN_FILES = "which --report and --html list"


def make_console(file: IO[str] | None = None, stderr: bool = False) -> Console:
    console = Console(file=file, stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200
    return console


class LiveProgress:
    """Shows findings as they come, and on a terminal a bar."""

    def __init__(self, console: Console) -> None:
        self._console = console
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        self._bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._task = TaskID(0)
        self._checks = self._found = 0
        self._started: float | None = None

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.ScanStarted():
                self._console.print(describe_environment(event.environment, event.seed), style="dim")
                self._task = self._bar.add_task("starting", total=event.seconds or event.programs)
                self._started = time.monotonic() if event.seconds else None
                self._bar.start()
            case events.ProgramChecked(tester, result):
                self._checks += len(result.verdicts)
                text = f"{self._checks:,} checks, {self._found} found  {tester[-40:]:<24}"
                self._bar.update(self._task, description=text, advance=not result.trial.filtered)
                if self._started is not None:
                    self._bar.update(self._task, completed=time.monotonic() - self._started)
                for target in _failing_targets(result):
                    self._console.print(f"{tester} fails on {target}.", style="red")
            case events.FaultFound(finding) if not finding.accepted_by:
                self._found += 1
                self._console.print(f"found: {finding.tester} on {finding.target}, {finding.failure.kind}", style="red")

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()


def _failing_targets(result: Result) -> list[str]:
    """A whole model's verdict is told at once, since the search for its faults can take minutes."""
    failed = (verdict for verdict in result.verdicts if verdict.status is Status.FAILED and result.trial.is_deployed)
    return list(dict.fromkeys(verdict.check.target for verdict in failed))


def describe_environment(environment: dict[str, Any], seed: int | None) -> str:
    parts = [f"Paddle {environment.get('paddle')}"]
    if environment.get("trt_compiled"):
        parts.append(
            f"TensorRT {environment['trt_compiled']} compiled against, {environment['trt_loaded'] or 'none'} loaded"
        )
    return "; ".join([*parts, ", ".join(environment.get("gpus", ())) or "no GPU", f"seed {seed}"])


def describe_finding(finding: dict[str, Any]) -> str:
    lines = [
        finding["message"],
        *(f"  in {frame.partition('(')[0][:100] or frame[:100]}" for frame in finding["stack"][:_MOST_FRAMES]),
    ]
    lines += [f"blame: {finding['blame']['text']}"] * bool(finding["blame"]["text"])
    if finding.get("places"):
        lines.append(f"in the model: {describe_places(finding['places'])}")
        lines += [f"known fault: {finding['known_note']}"] * bool(finding["known_fault"])
    lines += [f"side: {opinion}"] if (opinion := third_opinion(finding)) else []
    lines += [f"against: {finding['against']}"] * bool(finding["against"])
    lines += ["", *finding["program"], "", replay_command(finding)]
    return finding_title(finding) + "\n" + textwrap.indent("\n".join(lines), "  ")


def describe_accepted(finding: dict[str, Any]) -> str:
    by = f"the baseline's entry {finding['entry']}" if finding["by"] == "baseline" else finding["against"]
    return f"accepted: {finding_title(finding)}: {by}"


def _flakiness(entry: dict[str, Any]) -> list[str]:
    return ["flaky: it showed in {showed} of {tries} runs".format(**entry["flaky"])] if entry.get("flaky") else []


def replay_command(finding: dict[str, Any]) -> str:
    path = short_path(finding["case"])
    libraries = [word for library in finding.get("load_ops", ()) for word in ("--load-ops", short_path(library))]
    return shlex.join(["autoscan", "replay", *["--show-known"] * bool(finding["known_fault"]), *libraries, path])


def short_path(path: str) -> str:
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path


def print_summary(console: Console, report: Report, with_findings: bool = True) -> None:
    if report.scans:
        _print_counts(console, report)
    _print_notes(console, report)
    if with_findings:
        _print_findings(console, report.ordered_findings)
    accepted = list(report.accepted.values())
    for finding in accepted[:_MOST_NOTES]:
        _print_wrapped(console, describe_accepted(finding), "dim")
    if len(accepted) > _MOST_NOTES:
        console.print(f"accepted: {len(accepted) - _MOST_NOTES} more, {_IN_FILES}", style="dim")
    for lone in report.not_repeated:
        console.print(
            f"\nnot repeated in a fresh worker, so no finding: {lone['kind']} of {lone['tester']} on {lone['target']}"
            f"{''.join(f' ({words})' for words in _flakiness(lone))}. "
            f"It is saved with the programs before it in {short_path(str(Path(lone['case']).parent))}",
            style="yellow",
        )
    console.print()
    conclusions = {tester: conclusion_of(report, tester) for tester in report.testers}
    _print_conclusions(console, conclusions, report.interrupted)
    for notice in report.notices:
        _print_wrapped(console, notice, "yellow")
    for line in known_fault_lines(report):
        _print_wrapped(console, line, "none")
    if report.interrupted:
        console.print("Interrupted: these results are partial.", style="yellow")
    elif is_empty(report):
        console.print("Nothing was checked.", style="red")
    _print_wrapped(
        console, last_line(report, Counter(conclusion.outcome for conclusion in conclusions.values())), "bold"
    )


def known_fault_lines(report: Report) -> Iterator[str]:
    total = _total("", "", report.scans)
    if report.fixed:
        yield f"Fixed on this build, and so excusing nothing: {', '.join(sorted(report.fixed))}."
    for name, entry in sorted(report.added_entries.items()):
        yield f"Added to the baseline: {name}: {entry['case']['note']}"
    if report.dropped_entries:
        yield f"Dropped from the baseline, as fixed or changed: {', '.join(sorted(report.dropped_entries))}."
    if excused := total.known + total.accepted:
        share = f"{excused:,} of {total.checks:,} checks ({excused / total.checks:.1%})"
        which = "Known and accepted" if total.accepted else "Known"
        yield f"{which} faults excused {share}, {total.on_trust:,} of them on trust."


def last_line(report: Report, outcomes: Counter[str]) -> str:
    total = _total("", "", report.scans)
    testers = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
    found = f"{len(report.findings) or 'no'} finding{'s' * (len(report.findings) != 1)}"
    return (
        f"Testers: {testers or 'none'}. Values compared in {total.values_compared:,} checks "
        f"and node counts in {total.nodes_compared:,}; {found} ({report.seconds:.1f} s, seed {report.seed})."
    )


def finding_title(finding: dict[str, Any]) -> str:
    known = [f"known fault {finding['known_fault']}"] if finding["known_fault"] else []
    times = [f"met {finding['count']} times"] if finding["count"] > 1 else []
    about = ", ".join([finding["variant"], *known, *times, *_flakiness(finding)])
    return (
        "regression, " * finding["regression"]
        + f"{finding['kind']}: {finding['tester']} on {finding['target']} ({about})"
    )


def _print_wrapped(console: Console, text: str, style: str) -> None:
    """A log keeps a sentence on one line, where it can be searched for."""
    if console.is_terminal:
        wrapper = textwrap.TextWrapper(console.width, subsequent_indent="  ", break_on_hyphens=False)
        text = "\n".join(map(wrapper.fill, text.splitlines()))
    console.print(text, style=style)


def _total(tester: str, target: str, scans: Sequence[Scan]) -> Scan:
    total = Scan(tester, target)
    for scan in scans:
        total.add(scan.to_dict())
    return total


def _print_counts(console: Console, report: Report) -> None:
    by_target: dict[str, list[Scan]] = {}
    for scan in report.scans:
        by_target.setdefault(scan.target, []).append(scan)
    totals = [_total(f"all {len(scans)}", target, scans) for target, scans in by_target.items()]
    rows = report.scans
    if len(rows) > _MOST_ROWS:
        rows = [scan for scan in rows if scan.failed][:_MOST_ROWS] + totals
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column("tester", overflow="fold", min_width=8)
    table.add_column("target", no_wrap=True)
    for title in _COLUMNS:
        table.add_column(title, justify="right", no_wrap=True)
    for scan in rows:
        counts = [f"{getattr(scan, name):,}" for name in _COLUMNS.values()]
        table.add_row(Text(scan.tester), Text(scan.target), *counts, style="red" if scan.failed else None)
    console.print(table, soft_wrap=False)
    for total in totals:
        counts = [f"{count:,} {name.replace('_', ' ')}" for name in _OTHER_COUNTS if (count := getattr(total, name))]
        if counts:
            _print_wrapped(console, f"{total.target}: {', '.join(counts)}", "none")
    for scan in (scan for name in GENERATORS for scan in report.testers.get(name, ()) if scan.passes):
        changed = f"{len(+scan.passes)} of {len(scan.passes)} passes changed a program"
        console.print(f"{scan.tester} on {scan.target}: {changed}")


def _print_notes(console: Console, report: Report) -> None:
    is_large = len(report.scans) > _MOST_ROWS
    most, longest = (_MOST_NOTES_OF_A_LARGE_SCAN, 120) if is_large else (_MOST_NOTES, 400)
    if notes := gathered_notes(report):
        console.print()
    for status, group in groupby(notes, lambda note: note.status):
        alike = list(group)
        for note in alike[:most]:
            text = note.text if len(note.text) <= longest else f"{note.text[:longest]}..."
            _print_wrapped(console, f"{status} on {', '.join(note.targets)}, {note.count:,}x: {text}", "dim")
        if len(alike) > most:
            console.print(f"{status}: {len(alike) - most} rarer reasons, {_IN_FILES}", style="dim")


def _print_findings(console: Console, findings: list[dict[str, Any]]) -> None:
    for finding in findings[:_MOST_FULL_FINDINGS]:
        title, _, body = describe_finding(finding).partition("\n")
        console.print(Text.assemble("\n", (title, "bold red"), "\n", body))
    if brief := findings[_MOST_FULL_FINDINGS:]:
        console.print(f"\n{len(brief)} more, each explained in the report.md beside its case:")
    for finding in brief:
        console.print(Text.assemble((finding_title(finding), "red"), "\n  ", replay_command(finding)))


def _print_conclusions(console: Console, conclusions: dict[str, Conclusion], is_interrupted: bool) -> None:
    shown = {name: s for name, s in conclusions.items() if s.reason and (s.outcome == "error" or not is_interrupted)}
    skipped = [name for name, conclusion in shown.items() if conclusion.outcome == "skipped"]
    if len(skipped) > _MOST_SKIPS:
        _print_wrapped(console, f"skipped, for reasons {_IN_FILES}: {', '.join(skipped)}", "yellow")
    for tester, (outcome, reason) in shown.items():
        if outcome != "skipped" or len(skipped) <= _MOST_SKIPS:
            _print_wrapped(console, f"{outcome}: {tester}: {reason}", "yellow" if outcome == "skipped" else "red")
