"""The files that make a finding ready to send: its script and its Markdown report."""

from __future__ import annotations

from typing import Any

from autoscan.engine import events
from autoscan.engine.pool import WorkerPool
from autoscan.engine.settings import Settings
from autoscan.files import write_whole
from autoscan.report.entry import finding_entry
from autoscan.report.markdown import block, code
from autoscan.report.rendering import render
from autoscan.report.script import SCRIPT, NoScript, script_files

MARKDOWN = "report.md"


def write_attachments(event: events.Event, settings: Settings, pool: WorkerPool) -> None:
    """Call it with each event."""
    if not isinstance(event, events.FaultFound):
        return
    finding = event.finding
    try:
        files, why_no_script = script_files(finding, settings, pool), None
    except NoScript as reason:
        files, why_no_script = {}, str(reason)
    files[MARKDOWN] = render(
        "report.md.jinja",
        finding=finding_entry(finding),
        options=finding.evidence.check.options.changed(),
        script=SCRIPT,
        why_no_script=why_no_script,
        versions=_versions(pool.environment),
        code=code,
        block=block,
    )
    for name, content in files.items():
        write_whole(finding.case.with_name(name), content)


def _versions(environment: dict[str, Any]) -> dict[str, str]:
    return {
        name: ", ".join(fact) if isinstance(fact, list) else str(fact) for name, fact in environment.items() if fact
    }
