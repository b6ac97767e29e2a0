"""From a failed verdict to a finding on disk, once for each fault."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from autoscan.engine import events
from autoscan.engine.blame import blame
from autoscan.engine.diagnosis import Finding, Need, Pattern
from autoscan.engine.drawing import draw_batch
from autoscan.engine.identity import identity, is_same_fault, symptom
from autoscan.engine.probe import Probe, failed_parts
from autoscan.engine.recognising import recognised
from autoscan.engine.results import Evidence, Result, Unconfirmed, Verdict
from autoscan.engine.session import Session
from autoscan.engine.shrinking import shrink
from autoscan.engine.source import Origin, Source, Trial
from autoscan.files import write_whole
from autoscan.oracle.failure import Failure
from autoscan.program.case import Case, save_case

_MOST_REPLAYED = 20
#: The share of the time for shrinking that is kept for blame.
_BLAME_SHARE = 0.25
#: Seconds past a scan's deadline, so that a finding of its last moments is still made small.
_GRACE = 2.0


def report_failures(session: Session, source: Source, result: Result, deadline: float) -> Iterator[events.Event]:
    failed = [verdict for verdict in result.verdicts if verdict.status == "failed"]
    if not failed and result.trial.origin is not None and result.trial.is_replayed:
        _origin_file(session, source, result.trial.origin).unlink(missing_ok=True)
    for verdict in failed:
        yield from _report(session, source, result.trial, verdict, deadline)
    for verdict in result.verdicts:
        if verdict.unconfirmed is not None:
            yield _not_repeated(session, source.name, verdict.unconfirmed)


def earlier_failures(session: Session, source: Source) -> Iterator[Trial]:
    """The draws that failed in earlier scans. They are drawn again, so they follow the tester as it is now."""
    for path in sorted(_origins_folder(session, source).glob("*.json"))[:_MOST_REPLAYED]:
        origin = None
        with suppress(OSError, ValueError, TypeError):  # Only a hint, which another scan may just have removed.
            origin = Origin(*map(int, json.loads(path.read_bytes())))
        if origin is not None:
            for trial in draw_batch(source, origin.seed, origin.size)[origin.place :][:1]:
                yield replace(trial, is_replayed=True)


def _report(
    session: Session, source: Source, trial: Trial, verdict: Verdict, deadline: float
) -> Iterator[events.Event]:
    first = _finding(session, source.name, verdict)
    make_probe = partial(_probe, session, source, trial, verdict, deadline) if session.settings.shrink_time else None
    if met := recognised(first, verdict, _alike(session, first), make_probe):
        yield events.FaultMetAgain(met, verdict.check)
        return
    # Saved before it is shrunk, so that nothing is lost if the scan is killed meanwhile.
    was_there = first.case.exists()
    _save(session, first)
    if trial.origin is not None:
        write_whole(_origin_file(session, source, trial.origin), json.dumps(trial.origin))
    try:
        small = _diagnosed(session, make_probe(), trial, verdict) if make_probe else first
    except (KeyboardInterrupt, Exception):
        yield events.FaultFound(first)
        raise
    twins = (other for other in _alike(session, small) if is_same_fault(small, other))
    finding = session.findings.get(small.identity) or next(twins, small)
    if finding is small:
        session.findings[small.identity] = small
        _save(session, small)
    else:
        finding.patterns += [pattern for pattern in small.patterns if pattern not in finding.patterns]
    if finding.case != first.case and not was_there:
        shutil.rmtree(first.case.parent, ignore_errors=True)
    yield events.FaultFound(finding) if finding is small else events.FaultMetAgain(finding, verdict.check)


def _alike(session: Session, finding: Finding) -> list[Finding]:
    """The tester's findings with the same symptom."""
    wanted = symptom(finding.target, finding.failure, finding.known)
    own = (other for other in session.findings.values() if other.tester == finding.tester)
    return [other for other in own if symptom(other.target, other.failure, other.known) == wanted]


def _probe(session: Session, source: Source, trial: Trial, verdict: Verdict, deadline: float) -> Probe:
    # The time counts from when a lane is free, and not from behind the programs that are already queued.
    start = session.submit(time.monotonic).result()
    return Probe(session, source, trial, verdict, min(deadline + _GRACE, start + session.settings.shrink_time))


def _diagnosed(session: Session, probe: Probe, trial: Trial, verdict: Verdict) -> Finding:
    with probe.sparing(_BLAME_SHARE):
        small, needs = shrink(probe, trial, verdict)
    return replace(_finding(session, probe.source.name, small, needs), blame=blame(probe, small))


def _finding(session: Session, tester: str, verdict: Verdict, needs: frozenset[Need] = frozenset()) -> Finding:
    (failure, evidence), target = failed_parts(verdict), verdict.check.target
    key = identity(tester, target, failure, evidence.program, verdict.known, needs)
    case = session.settings.out / _folder_name(tester, failure, evidence) / "case.json"
    patterns = [Pattern(frozenset(evidence.program.op_types), needs)]
    return Finding(tester, target, failure, evidence, key, case, verdict.known, verdict.partition, patterns=patterns)


def _save(session: Session, finding: Finding) -> None:
    for name, content in finding.evidence.files.items():
        write_whole(finding.case.with_name(name), content)
    _save_case(session, finding.tester, finding.failure, finding.evidence, finding.case)


def _save_case(session: Session, tester: str, failure: Failure, evidence: Evidence, path: Path) -> None:
    if failure.log.strip():
        write_whole(path.with_name("log.txt"), failure.log)
    about = {"tester": tester, "kind": failure.kind, "environment": session.environment}
    note = f"{failure.kind}: {failure.headline}"
    save_case(Case(evidence.program, evidence.check.target, note, evidence.check, about=about), path)


def _not_repeated(session: Session, tester: str, lone: Unconfirmed) -> events.FailureNotRepeated:
    folder = session.settings.out / "not-repeated" / _folder_name(tester, lone.failure, lone.evidence)
    target = lone.evidence.check.target
    earlier = [folder / f"earlier-{number}.json" for number in range(1, len(lone.earlier) + 1)]
    for path, program in zip(earlier, lone.earlier):
        save_case(Case(program, target, "Ran before the failure, on the same worker."), path)
    _save_case(session, tester, lone.failure, lone.evidence, folder / "case.json")
    return events.FailureNotRepeated(tester, target, lone.failure, folder / "case.json", earlier)


def _folder_name(tester: str, failure: Failure, evidence: Evidence) -> str:
    """Named by its content, so that two scans which share a folder can only ever write the same thing."""
    check = evidence.check
    content = (tester, evidence.program.fingerprint(), check.variant, check.options, failure.signature)
    return "-".join([_slug(tester), _slug(check.target), failure.kind, _digest(repr(content))])


def _origins_folder(session: Session, source: Source) -> Path:
    return session.settings.out / ".failed-draws" / f"{_slug(source.name)}-{_digest(source.seed_name)}"


def _origin_file(session: Session, source: Source, origin: Origin) -> Path:
    return _origins_folder(session, source) / f"{_digest(repr(origin))}.json"


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", re.split(r"::|/", name)[-1].removesuffix(".json")).strip("_-")[:60] or "case"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
