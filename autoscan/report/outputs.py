"""The files that the user asked for at the end of a scan."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from autoscan.destinations import require_replaceable
from autoscan.engine.interrupts import uninterrupted
from autoscan.engine.settings import Settings
from autoscan.errors import UsageError, describe_bug
from autoscan.faults.baseline import update_baseline
from autoscan.files import is_stream, write_whole
from autoscan.report.github import write_step_summary
from autoscan.report.junit import render_junit
from autoscan.report.page import render_page
from autoscan.report.report import Report


def write_outputs(report: Report, settings: Settings) -> None:
    """One that cannot be written stops no other."""
    writers: dict[str, Callable[[Path], None]] = {
        "baseline": lambda path: update_baseline(path, report.added_entries.values(), report.dropped_entries),
        "report": report.write,
        "html": lambda path: write_whole(path, render_page(report)),
        "junit": lambda path: write_whole(path, render_junit(report)),
    }
    problems = []

    def write(option: str, path: Path) -> None:
        require_replaceable(option, path)  # Again, since a scan can take hours.
        writers[option](path)

    def attempt(step: Callable[..., None], *arguments: object) -> None:
        try:
            step(*arguments)
        except Exception as error:
            problems.append(str(error) if isinstance(error, UsageError) else describe_bug(error))

    with uninterrupted():
        streams = {option: path for option, path in settings.outputs.items() if is_stream(path)}
        for option, path in settings.outputs.items():
            if option not in streams:
                attempt(write, option, path)
        attempt(write_step_summary, report)
    # A pipe waits for its reader, and Ctrl-C must be able to end that.
    for option, path in streams.items():
        attempt(write, option, path)
    if problems:
        raise UsageError(" ".join(problems))
