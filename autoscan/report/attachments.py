"""The files that make a finding ready to send: its script and its Markdown report."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from autoscan.engine import events
from autoscan.engine.pool import WorkerPool
from autoscan.engine.settings import Settings
from autoscan.errors import UsageError
from autoscan.files import write_unless_edited
from autoscan.report.entry import finding_entry, third_opinion
from autoscan.report.markdown import block, code
from autoscan.report.rendering import render
from autoscan.report.script import SCRIPT, NoScript, script_files

MARKDOWN = "report.md"


def with_attachments(scanned: Iterable[events.Event], settings: Settings, pool: WorkerPool) -> Iterator[events.Event]:
    """The same events. Each finding's files are written after its event, and more events say which were not."""
    for event in scanned:
        yield event
        if not (isinstance(event, events.FaultFound) and os.path.exists(event.finding.case)):
            continue
        try:
            kept = write_attachments(event, settings, pool)
        except UsageError as error:
            yield events.TesterFailed(event.finding.tester, str(error), is_usage=True)
        else:
            yield from (events.Notice(f"{path} was edited, and is left as it is.") for path in kept)


def write_attachments(event: events.Event, settings: Settings, pool: WorkerPool) -> list[Path]:
    """Gives the files that it left alone, because their user has changed them."""
    if not isinstance(event, events.FaultFound):
        return []
    finding, entry, options = event.finding, finding_entry(event.finding), event.finding.evidence.check.options
    try:
        files, why_no_script = script_files(finding, settings, pool), None
    except NoScript as reason:
        files, why_no_script = {}, str(reason)
    files[MARKDOWN] = render(
        "report.md.jinja",
        finding=entry,
        side=third_opinion(entry),
        options=replace(options, rewritten=options.rewritten and "the program in case.json").changed(),
        script=SCRIPT,
        why_no_script=why_no_script,
        versions=_versions(pool.environment),
        code=code,
        block=block,
    )
    paths = {finding.case.with_name(name): content for name, content in files.items()}
    return [path for path, content in paths.items() if not write_unless_edited(path, content)]


def _versions(environment: dict[str, Any]) -> dict[str, str]:
    return {
        name: ", ".join(fact) if isinstance(fact, list) else str(fact) for name, fact in environment.items() if fact
    }
