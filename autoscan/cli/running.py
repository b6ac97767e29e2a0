"""What every command that scans does around the engine."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing

from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings, default_workers
from autoscan.engine.sources.base import Source
from autoscan.engine.sources.shards import sources_of
from autoscan.options import given_options
from autoscan.report import github
from autoscan.report.attachments import write_attachments
from autoscan.report.conclusion import exit_status
from autoscan.report.console import LiveProgress, make_console, print_summary
from autoscan.report.outputs import write_outputs
from autoscan.report.report import Report


def open_session(arguments: Namespace) -> Session:
    return Session(Settings(**{"workers": default_workers(), **given_options(arguments)}))


def scan_and_report(session: Session, sources: Sequence[Source], report: Report | None = None) -> int:
    report = report or Report()
    try:
        with closing(LiveProgress(make_console(stderr=True))) as progress:
            for event in scan(session, sources_of(session.settings.shard, sources)):
                report(event)
                progress(event)
                write_attachments(event, session.settings, session.pool)
    except KeyboardInterrupt:
        report.interrupted = True
    return finish(report, session.settings)


def finish(report: Report, settings: Settings) -> int:
    try:
        write_outputs(report, settings)
    finally:
        with github.no_commands():
            print_summary(make_console(), report)
    print(*github.annotation_lines(report), sep="", end="")
    return exit_status(report)
