"""The folders of findings under --out."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from autoscan.engine import events
from autoscan.engine.finding import Finding
from autoscan.engine.results import Evidence, Unconfirmed
from autoscan.files import digest, slug, write_whole
from autoscan.oracle.failure import Failure
from autoscan.program.case import Case, save_case


class Store:
    def __init__(self, out: Path, environment: dict[str, Any]) -> None:
        self._out, self._environment = out, environment
        self._made_for_now: set[Path] = set()

    def case_path(self, tester: str, failure: Failure, evidence: Evidence) -> Path:
        return self._out / _folder_name(tester, failure, evidence) / "case.json"

    def save(self, finding: Finding) -> None:
        for name, content in finding.evidence.files.items():
            write_whole(finding.case.with_name(name), content)
        self._save_case(finding.tester, finding.failure, finding.evidence, finding.case)

    def save_for_now(self, finding: Finding) -> None:
        if not finding.case.exists():
            self._made_for_now.add(finding.case)
        self.save(finding)

    def settle(self, unreduced: Finding, final: Finding) -> None:
        """Remove what was saved for now, if another case stands for it."""
        if unreduced.case in self._made_for_now and unreduced.case != final.case:
            shutil.rmtree(unreduced.case.parent, ignore_errors=True)
        self._made_for_now.discard(unreduced.case)

    def save_not_repeated(self, tester: str, lone: Unconfirmed) -> events.FailureNotRepeated:
        folder = self._out / "not-repeated" / _folder_name(tester, lone.failure, lone.evidence)
        target = lone.evidence.check.target
        earlier = [folder / f"earlier-{number}.json" for number in range(1, len(lone.earlier) + 1)]
        for path, program in zip(earlier, lone.earlier):
            save_case(Case(program, target, "Ran before the failure, on the same worker."), path)
        self._save_case(tester, lone.failure, lone.evidence, folder / "case.json")
        return events.FailureNotRepeated(tester, target, lone.failure, folder / "case.json", earlier, lone.frequency)

    def _save_case(self, tester: str, failure: Failure, evidence: Evidence, path: Path) -> None:
        if failure.log.strip():
            write_whole(path.with_name("log.txt"), failure.log)
        about = {"tester": tester, "kind": failure.kind, "environment": self._environment}
        note = f"{failure.kind}: {failure.headline}"
        save_case(Case(evidence.program, evidence.check.target, note, evidence.check, about=about), path)


def _folder_name(tester: str, failure: Failure, evidence: Evidence) -> str:
    """Named by its content, so that two scans which share a folder can only ever write the same thing."""
    check = evidence.check
    content = (tester, evidence.program.fingerprint(), check.variant, check.options, failure.signature)
    return "-".join([slug(tester), slug(check.target), failure.kind, digest(repr(content))])
