"""The files that the user asked for at the end of a scan."""

from __future__ import annotations

from autoscan.engine.settings import Settings
from autoscan.files import write_whole
from autoscan.report.page import render_page
from autoscan.report.report import Report


def write_outputs(report: Report, settings: Settings) -> None:
    if settings.report is not None:
        report.write(settings.report)
    if settings.html is not None:
        write_whole(settings.html, render_page(report))
