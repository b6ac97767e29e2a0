"""What every command that scans does around the engine."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings, with_default_workers
from autoscan.engine.sources.base import Source
from autoscan.engine.sources.shards import sources_of
from autoscan.errors import UsageError
from autoscan.files import descriptor_of
from autoscan.options import given_options
from autoscan.report import github
from autoscan.report.attachments import with_attachments
from autoscan.report.conclusion import exit_status
from autoscan.report.console import LiveProgress, make_console, print_summary
from autoscan.report.outputs import write_outputs
from autoscan.report.report import Report


def open_session(arguments: Namespace, inputs: Sequence[Path] = ()) -> Session:
    return Session(Settings(**with_default_workers(given_options(arguments)), inputs=inputs))


def scan_and_report(session: Session, sources: Sequence[Source], report: Report | None = None) -> int:
    report, settings = report or Report(), session.settings
    try:
        with closing(LiveProgress(make_console(stderr=True))) as progress:
            for event in with_attachments(scan(session, sources_of(settings.shard, sources)), settings, session.pool):
                report(event)
                progress(event)
    except KeyboardInterrupt:
        report.interrupted = True
    except BaseException:  # The terminal may have gone, for one.
        report.interrupted = True
        with suppress(UsageError):
            write_outputs(report, settings)
        raise
    return finish(report, settings)


def is_stdout_taken(settings: Settings) -> bool:
    """Whether an output goes there, which the summary would spoil."""
    return 1 in map(descriptor_of, settings.outputs.values())


def finish(report: Report, settings: Settings) -> int:
    say = partial(print, file=sys.stderr if is_stdout_taken(settings) else sys.stdout)
    try:
        write_outputs(report, settings)
    finally:
        with github.no_commands(say):
            print_summary(make_console(stderr=is_stdout_taken(settings)), report)
    say(*github.annotation_lines(report), sep="", end="")
    return exit_status(report)
