"""The scans of one pytest process: one session for all its testers, and one merged report."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import pytest

from autoscan.compat.framework import Framework
from autoscan.engine.finding import Finding
from autoscan.engine.results import program_of_run
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings, with_default_workers
from autoscan.engine.sources.base import Source
from autoscan.errors import UsageError
from autoscan.files import digest, write_unless_edited
from autoscan.options import PLACES, Shard, given_options
from autoscan.pytest.profiles import profile_options
from autoscan.report import github
from autoscan.report.conclusion import BAD_USAGE
from autoscan.report.console import make_console, print_summary
from autoscan.report.outputs import write_outputs
from autoscan.report.report import WITH_CASES, Report


class PytestRun(Framework):
    def __init__(self, config: pytest.Config, fallback_seed: int) -> None:
        super().__init__(config.invocation_params.dir)
        self._config, self._fallback_seed = config, fallback_seed
        self._worker = getattr(config, "workerinput", {})
        self._session: Session | None = None
        self._refusal: str | None = None
        #: Why files that a worker sent could not be kept.
        self._unsaved: str | None = None
        #: How many of the collected tests scan.
        self.scanning_tests = 0
        #: Set where there are fewer of them than shards, so that each is split by its programs.
        self.shard: Shard | None = None

    @property
    def settings(self) -> Settings:
        options = given_options(self._config.option, "autoscan_")
        options |= profile_options(self._config)
        if (seed := self._config.getoption("hypothesis_seed", None)) is not None:
            options.setdefault("seed", int(seed) if re.fullmatch(r"-?\d+", seed) else int(digest(seed), 16))
        for name in PLACES:
            if path := options.get(name, getattr(Settings, name)):
                options[name] = self.folder / os.path.expanduser(path)
        if "/" in options.get("against", ""):
            options["against"] = str(self.folder / os.path.expanduser(options["against"]))
        others = [*self._config.args, getattr(self._config.option, "xmlpath", None)]
        options["inputs"] = [self.folder / os.path.expanduser(name.partition("::")[0]) for name in filter(None, others)]
        # Under xdist the processes are the workers.
        options = {"workers": 1} | options if self._worker else with_default_workers(options)
        return Settings(**options, fallback_seed=self._fallback_seed)

    def start(self) -> None:
        """Let the workers load Paddle while the caller does something else."""
        try:
            if self._refusal is None and self._session is None:
                self._session = Session(self.settings, _worker_number(self._worker))
        except UsageError as error:
            self._refusal = str(error)

    @cached_property
    def session(self) -> Session:
        """Opened by the first test that needs it. A missing wheel or target ends the whole run, with status 2."""
        self.start()
        try:
            if self._session is not None and self._refusal is None:
                _ = self._session.selection.targets_for() if self._session.settings.target else self._session.machine
        except UsageError as error:
            self._refusal = str(error)
        if self._refusal is not None or self._session is None:
            if not self._worker:
                pytest.exit(f"autoscan: {self._refusal}", BAD_USAGE)
            self.fail(f"autoscan: {self._refusal}")
        return self._session

    @property
    def time_share(self) -> float | None:
        budget = super().time_share
        return budget and budget * min(1, self._worker.get("workercount", 1) / max(1, self.scanning_tests))

    def scan(self, sources: Sequence[Source], max_time: float | None) -> None:
        for source in sources:
            source.shard = self.shard
        super().scan(sources, max_time)

    def skip(self, reason: str) -> NoReturn:
        pytest.skip(reason)

    def fail(self, text: str) -> NoReturn:
        if self.failing and not any(error["is_usage"] for error in self.current.tester_errors):
            _fail_at(text, list(self.failing.values()))
        pytest.fail(text, pytrace=False)

    def take_parcel(self) -> dict[str, Any] | None:
        """The current test's results as plain data. From a worker its files travel too, as no disk may be shared."""
        report, self.current, self.failing = self.current, Report(), {}
        if not report.testers and not (self._worker and self._refusal):
            return None
        out, document = self.settings.out, report.to_dict()
        folders = {Path(entry["case"]).parent for entry in _with_cases(document)}
        paths = [path for folder in folders for path in sorted(folder.glob("[!.]*"))] if self._worker else []
        files = {str(path.relative_to(out)): path.read_bytes() for path in paths if path.is_file()}
        return {"report": document, "out": str(out), "files": files, "refusal": self._refusal}

    def receive(self, parcel: dict[str, Any]) -> None:
        self._refusal = self._refusal or parcel["refusal"]
        document = parcel["report"]
        if parcel["files"]:
            out = self.settings.out
            # The case last, so that one which exists is whole.
            for name in sorted(parcel["files"], key=lambda name: name.endswith("case.json")):
                try:
                    write_unless_edited(out / name, parcel["files"].pop(name))
                except UsageError as error:
                    self._unsaved = str(error)
            for entry in _with_cases(document):
                entry["case"] = str(out / Path(entry["case"]).relative_to(parcel["out"]))
        self.merged.merge(document)

    def finish(self, session: pytest.Session) -> None:
        self.merged.merge(self.current.to_dict())
        self.merged.interrupted |= session.exitstatus == pytest.ExitCode.INTERRUPTED and self._refusal is None
        self.merged.shards = [str(shard) for shard in filter(None, [self._config.getoption("autoscan_shard")])]
        self.merged.testers = dict(sorted(self.merged.testers.items()))
        try:
            if self._refusal is None:
                if not self.merged.testers:  # Then no session has looked at the outputs.
                    self.settings.require_writable_outputs()
                write_outputs(self.merged, self.settings)
        except UsageError as error:
            self._refusal = str(error)
        self._refusal = self._refusal or self._unsaved
        if self._refusal is not None:
            session.exitstatus = BAD_USAGE

    def summarise(self, terminal: Any) -> None:
        if self.merged.testers:
            text = io.StringIO()
            # Each finding is already shown with its failed test.
            print_summary(make_console(text), self.merged, with_findings=False)
            terminal.section("autoscan")
            with github.no_commands(terminal.line):
                terminal.write(text.getvalue())
            terminal.write("".join(github.annotation_lines(self.merged)))
        if self._refusal is not None:
            terminal.line(f"autoscan: {self._refusal}", red=True)

    def close(self) -> None:
        if self._session is not None:
            self._session.close()


class Disagreement(pytest.fail.Exception, AssertionError):  # type: ignore[name-defined,misc]
    """A test's findings, which `xfail(raises=AssertionError)` tells from a slip of its tester."""

    __module__ = "builtins"  # pytest's summary then leaves the module out, as for its own outcomes.

    def __init__(self, text: str) -> None:
        super().__init__(text, False)  # No traceback is shown.


def _fail_at(text: str, findings: list[Finding]) -> NoReturn:
    """--pdb stops here, with the first finding's parts at hand."""
    finding = findings[0]
    program, variant, target = finding.evidence.program, finding.evidence.check.variant, finding.target  # noqa: F841
    feeds = {name: t.data for name, t in program_of_run(finding.evidence, finding.failure).inputs.items()}  # noqa: F841
    expected, actual = finding.evidence.expected, finding.evidence.actual  # noqa: F841
    raise Disagreement(text)  # Look at: program, variant, target, feeds, expected, actual, findings.


def _with_cases(document: dict[str, Any]) -> list[dict[str, Any]]:
    return [entry for key in WITH_CASES for entry in document[key]]


def _worker_number(worker: dict[str, Any]) -> int:
    return int("0" + "".join(filter(str.isdigit, worker.get("workerid", ""))))
