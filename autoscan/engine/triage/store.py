"""The folders of findings under --out."""

from __future__ import annotations

import itertools
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from autoscan.engine import events
from autoscan.engine.finding import Finding
from autoscan.engine.results import Evidence, Unconfirmed
from autoscan.engine.sources.cases import BY_COMPARATOR
from autoscan.errors import UsageError
from autoscan.files import digest, is_edited, slug, write_unless_edited
from autoscan.oracle.failure import Failure
from autoscan.program.case import Case, case_files


class NotSaved(UsageError):
    """The finding is real all the same, and has to be reported."""

    def __init__(self, finding: Finding, cause: UsageError) -> None:
        super().__init__(f"a finding was not saved: {cause}")
        self.finding = finding


class Store:
    def __init__(self, out: Path, environment: dict[str, Any]) -> None:
        self._out, self._environment = out, environment
        self._for_now: Path | None = None

    def case_path(self, tester: str, failure: Failure, evidence: Evidence) -> Path:
        return _unedited_case(self._out / _folder_name(tester, failure, evidence))

    def save(self, finding: Finding) -> None:
        path = self.case_path(finding.tester, finding.failure, finding.evidence)
        try:
            self._save(finding, path)
        except UsageError as error:
            raise NotSaved(finding, error) from None

    def save_for_now(self, finding: Finding) -> None:
        """In a folder that no other scan has, so that it can be removed again."""
        name = _folder_name(finding.tester, finding.failure, finding.evidence)
        self._for_now = self._out / f"{name}-unreduced-{secrets.token_hex(4)}"
        with suppress(UsageError):  # The reduced one may still fit, and says so if it does not.
            self._save(finding, self._for_now / "case.json")

    def settle(self, unreduced: Finding, final: Finding) -> None:
        """Remove what was saved for now, since another case stands for it."""
        if self._for_now is not None:
            shutil.rmtree(self._for_now, ignore_errors=True)
        self._for_now = None

    def _save(self, finding: Finding, path: Path) -> None:
        for name, content in finding.evidence.files.items():
            write_unless_edited(path.with_name(name), content)
        self._save_case(finding.tester, finding.failure, finding.evidence, path)
        finding.case = path

    def save_not_repeated(self, tester: str, lone: Unconfirmed) -> events.FailureNotRepeated:
        folder = _unedited_case(self._out / "not-repeated" / _folder_name(tester, lone.failure, lone.evidence)).parent
        target = lone.evidence.check.target
        earlier = [folder / f"earlier-{number}.json" for number in range(1, len(lone.earlier) + 1)]
        for path, program in zip(earlier, lone.earlier):
            _write_case(Case(program, target, "Ran before the failure, on the same worker."), path)
        self._save_case(tester, lone.failure, lone.evidence, folder / "case.json")
        return events.FailureNotRepeated(tester, target, lone.failure, folder / "case.json", earlier, lone.frequency)

    def _save_case(self, tester: str, failure: Failure, evidence: Evidence, path: Path) -> None:
        if failure.log.strip():
            write_unless_edited(path.with_name("log.txt"), failure.log)
        about: dict[str, Any] = {"tester": tester, "kind": failure.kind, "environment": self._environment}
        if failure.kind == "value" and evidence.check.comparator and failure.signature not in ("written", "unstable"):
            about[BY_COMPARATOR] = True
        note = f"{failure.kind}: {failure.headline}"
        _write_case(Case(evidence.program, evidence.check.target, note, evidence.check, about=about), path)


def _write_case(case: Case, path: Path) -> None:
    """The JSON comes last, so that a case file that exists is whole."""
    for name, content in case_files(case, path.stem).items():
        write_unless_edited(path.with_name(name), content)


def _unedited_case(folder: Path) -> Path:
    """A case that its user has changed is theirs, and the finding goes beside it."""
    folders = itertools.chain([folder], (folder.with_name(f"{folder.name}-{n}") for n in itertools.count(2)))
    return next(place / "case.json" for place in folders if not any(map(is_edited, _case_parts(place))))


def _case_parts(folder: Path) -> list[Path]:
    try:
        return list(folder.glob("case.*"))
    except OSError:
        return []


def _folder_name(tester: str, failure: Failure, evidence: Evidence) -> str:
    """Named by its content, so that two scans which share a folder can only ever write the same thing."""
    check = evidence.check
    content = (tester, evidence.program.fingerprint(), check.variant, check.options, failure.signature)
    return "-".join([slug(tester), slug(check.target), failure.kind, digest(repr(content))])
