"""autoscan replay"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from autoscan.cli.running import open_session, scan_and_report
from autoscan.engine.sources.cases import CaseSource
from autoscan.errors import UsageError
from autoscan.program.case_reader import load_case


def run(arguments: Namespace) -> int:
    cases = {str(path): load_case(path) for name in arguments.cases for path in _case_files(Path(name))}
    with open_session(arguments, list(map(Path, cases))) as session:
        sources = []
        for name, case in cases.items():
            try:
                sources.append(CaseSource(session.selection, name, case))
            except UsageError as error:
                raise UsageError(f"{name}: {error}") from None
        return scan_and_report(session, sources)


def _case_files(path: Path) -> list[Path]:
    """In a folder: the findings below it, or else its own JSON files."""
    if not path.is_dir():
        return [path]
    files = [*path.glob("case.json"), *sorted(path.glob("*/case.json"))] or sorted(path.glob("*.json"))
    if not files:
        raise UsageError(f"{path} holds no case file.")
    return files
