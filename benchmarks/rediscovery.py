"""How many of the recorded faults a timed scan of the catalogue meets in the programs that it draws.

    python benchmarks/rediscovery.py [NAME...] [--max-time 900] [--seed 1]

It scans as `autoscan scan --show-known` does, on every CPU target that computes values. A fault applies where its saved
case fails on one of them. The cases only prove the rules: no failure of theirs counts as met.
"""

import argparse
import statistics
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from autoscan import catalogue
from autoscan.engine import events
from autoscan.engine.check.runner import Runner
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.testers import TesterSource
from autoscan.faults.rule import REFERENCE
from autoscan.report.attachments import with_attachments
from autoscan.targets.registry import load_target

TARGETS = ("onednn", "pir", "pir-onednn", "openvino", "onnxruntime")


@dataclass
class Tally:
    met: set = field(default_factory=set)
    unrecorded: list = field(default_factory=list)
    #: By tester.
    programs: Counter = field(default_factory=Counter)
    findings: Counter = field(default_factory=Counter)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    for option, default in {"max-time": 900, "seed": 1, "workers": 2}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    parser.add_argument("--out", type=Path, help="keep the findings there")
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        timed_session(given.out or Path(folder), given.seed, given.max_time, given.workers) as session,
    ):
        tally = scanned(session, given.names)
        rules = [r for r in catalogue.known_faults() if not given.names or set(given.names) & set(r.op_types)]
        missed = [rule.name for rule in rules if rule not in tally.met and applies(session, rule)]
    for finding in tally.unrecorded:
        print("not recorded:", finding.case.parent.name, finding.failure.headline.splitlines()[0][:150])
    met, programs = len(tally.met), tally.programs
    print(f"met {met} of {met + len(missed)} faults ({met / (met + len(missed)):.1%}) in {programs.total():,} programs")
    richest, barren = [name for name, _ in tally.findings.most_common(20)], programs.keys() - tally.findings.keys()
    for label, names in {"the twenty with the most findings": richest, "those with none": barren}.items():
        print(f"median programs of {label}: {statistics.median([programs[name] for name in names] or [0])}")
    print("missed:", *missed)


@contextmanager
def timed_session(out, seed, max_time, workers):
    settings = Settings(out=out, workers=workers, seed=seed, max_time=max_time, show_known=True)
    with Session(settings) as session:
        targets = tuple(name for name in TARGETS if not load_target(name).missing(session.machine))
        session.reset(replace(settings, target=targets))
        yield session


def scanned(session, names):
    testers = {name: tester for name, tester in catalogue.testers().items() if name in names or not names}
    tally, sources = Tally(), [TesterSource(session.selection, *each) for each in testers.items()]
    for event in with_attachments(scan(session, sources), session.settings, session.pool):
        if isinstance(event, events.ProgramChecked):
            tally.programs[event.tester] += 1
            excuses = [verdict.excuse for verdict in event.result.verdicts if verdict.excuse]
            tally.met.update(fault for excuse in excuses for fault in excuse.faults)
        elif isinstance(event, events.FaultFound):
            tally.findings[event.finding.tester] += 1
            if event.finding.known:
                tally.met.add(event.finding.known)  # That of a saved model shows only in its copy.
            else:
                tally.unrecorded.append(event.finding)
        elif isinstance(event, events.TesterFailed):
            print(f"{event.tester} ended early: {event.message}", flush=True)
    return tally


def applies(session, rule):
    targets = session.settings.target
    with session.pool.pair() as pair:
        runner = Runner(pair, session.examiner.timeouts, rule.load_case().program)
        own = targets[:1] if REFERENCE in rule.targets else [name for name in targets if name in rule.targets]
        return any(session.examiner.cases.holds(runner, name, rule) for name in own)


if __name__ == "__main__":
    main()
