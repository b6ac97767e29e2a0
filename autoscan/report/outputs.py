"""The files that the user asked for at the end of a scan."""

from __future__ import annotations

from autoscan.engine.settings import Settings
from autoscan.faults.baseline import update_baseline
from autoscan.files import write_whole
from autoscan.report.github import write_step_summary
from autoscan.report.junit import render_junit
from autoscan.report.page import render_page
from autoscan.report.report import Report


def write_outputs(report: Report, settings: Settings) -> None:
    if settings.baseline is not None and settings.baseline_update:
        update_baseline(settings.baseline, report.added_entries.values(), report.dropped_entries)
    if settings.report is not None:
        report.write(settings.report)
    if settings.html is not None:
        write_whole(settings.html, render_page(report))
    if settings.junit is not None:
        write_whole(settings.junit, render_junit(report))
    write_step_summary(report)
