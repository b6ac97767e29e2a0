"""autoscan new"""

from __future__ import annotations

import os
import shlex
import tempfile
from argparse import Namespace
from pathlib import Path

from autoscan.cli.scan import find_testers
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.testers import source_of
from autoscan.errors import UsageError
from autoscan.paddle.signature import signature_of
from autoscan.report.conclusion import OK, conclusion_of
from autoscan.report.console import make_console
from autoscan.report.report import Report
from autoscan.scaffold.api_draft import draft_api_tester
from autoscan.scaffold.api_text import api_tester_text
from autoscan.scaffold.drafting import draft_tester
from autoscan.scaffold.tester_text import tester_text
from autoscan.targets.registry import defaults_without_gpu

_FAILS = "It runs, but does not pass as written:"


def run(arguments: Namespace) -> int:
    place = arguments.place or Path()
    path = place if place.suffix == ".py" else place / f"test_{arguments.op.rpartition('.')[2].lower()}.py"
    if os.path.lexists(path):
        raise _exists(path)
    with tempfile.TemporaryDirectory(prefix="autoscan-") as scratch, Session(Settings(out=Path(scratch))) as session:
        todo = write_tester(session, arguments.op, path)
    console = make_console()
    console.print(f"Wrote {path}.", style="bold")
    advice = "Draw the arguments" if _is_api(arguments.op) else "Check its node counts, and draw the attributes"
    console.print(todo or f"It runs as written. {advice} that matter.")
    console.print(f"Run it with `pytest {shlex.quote(str(path))}` or `autoscan scan {shlex.quote(str(path))}`.")
    return OK


def write_tester(session: Session, name: str, path: Path) -> str | None:
    """Says what the author has to do before the tester passes, if anything."""
    text, problem = _drafted(session, name)
    _create(path, text)
    if problem:
        parts = "arguments" if _is_api(name) else "attributes"
        return f"It does not run yet. Fill in the shapes, dtypes and {parts} at its first TODO: {problem}."
    return _first_scan(session, path)


def _is_api(name: str) -> bool:
    return "." in name


def _drafted(session: Session, name: str) -> tuple[str, str | None]:
    """The tester's text, and why it does not run."""
    if _is_api(name):
        call = draft_api_tester(session.pool, name)
        return api_tester_text(call), call.problem
    signature = session.pool.call(signature_of, name)
    if isinstance(signature, UsageError):
        raise signature
    draft = draft_tester(session.examiner, signature)
    return tester_text(draft), draft.problem


def _create(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise (
            _exists(path) if os.path.lexists(path) else UsageError(f"cannot write {path}: {error.strerror}.")
        ) from None


def _exists(path: Path) -> UsageError:
    return UsageError(f"{path} already exists, and is left as it is. Name another file with --out.")


def _first_scan(session: Session, path: Path) -> str | None:
    """On the targets that need no GPU, which answer in a moment."""
    targets = tuple(target.name for target in defaults_without_gpu(session.machine))
    session.reset(Settings(targets, seed=0, shrink_time=0, out=session.settings.out))
    ((name, make),) = find_testers([str(path)]).items()
    report = Report()
    for event in scan(session, [source_of(session.selection, name, make)]):
        report(event)
    if report.interrupted:
        raise KeyboardInterrupt
    for finding in report.findings.values():
        return f"{_FAILS} {finding['kind']} on {finding['target']}: {finding['message'].splitlines()[0]}"
    outcome, reason = conclusion_of(report, name)
    return None if outcome == "passed" else f"{'It does not run yet:' if report.tester_errors else _FAILS} {reason}"
