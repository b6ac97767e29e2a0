"""How many of the recorded faults a timed scan of the catalogue meets in the programs that it draws.

    python benchmarks/rediscovery.py [NAME...] [--max-time 900] [--seed 1] [--even]

It scans as `autoscan scan --show-known` does, on every CPU target that computes values. A fault applies where its saved
case fails on one of them. The cases only prove the rules: no failure of theirs counts as met.
"""

import argparse
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from autoscan import catalogue
from autoscan.engine import events, shares
from autoscan.engine.check.runner import Runner
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.testers import TesterSource
from autoscan.faults.rule import REFERENCE
from autoscan.report.attachments import with_attachments
from autoscan.targets.registry import load_target

TARGETS = ("onednn", "pir", "pir-onednn", "openvino", "onnxruntime")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    for option, default in {"max-time": 900, "seed": 1, "workers": 2}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    parser.add_argument("--even", action="store_true", help="give each tester its plain share, whatever it shows")
    parser.add_argument("--out", type=Path, help="keep the findings there")
    given = parser.parse_args()
    if given.even:
        shares._sightings = lambda result: {}
    with tempfile.TemporaryDirectory() as folder:
        terms = {"workers": given.workers, "seed": given.seed, "max_time": given.max_time, "show_known": True}
        with Session(Settings(out=given.out or Path(folder), **terms)) as session:
            targets = tuple(name for name in TARGETS if not load_target(name).missing(session.machine))
            session.reset(Settings(targets, out=session.settings.out, **terms))
            met, programs, found = scanned(session, given.names)
            rules = [r for r in catalogue.known_faults() if not given.names or set(given.names) & set(r.op_types)]
            missed = [rule.name for rule in rules if rule not in met and applies(session, targets, rule)]
    total = len(met) + len(missed)
    print(f"met {len(met)} of {total} faults ({len(met) / total:.1%}) in {programs.total():,} programs")
    richest, barren = [name for name, _ in found.most_common(20)], programs.keys() - found.keys()
    for label, names in {"the twenty with the most findings": richest, "those with none": barren}.items():
        print(f"median programs of {label}: {statistics.median([programs[name] for name in names] or [0])}")
    print("missed:", *missed)


def scanned(session, names):
    """The faults that were met, and each tester's programs and findings."""
    testers = {name: tester for name, tester in catalogue.testers().items() if name in names or not names}
    met, programs, found = set(), Counter(), Counter()
    sources = [TesterSource(session.selection, *each) for each in testers.items()]
    for event in with_attachments(scan(session, sources), session.settings, session.pool):
        if isinstance(event, events.ProgramChecked):
            programs[event.tester] += 1
            met.update(fault for verdict in event.result.verdicts if verdict.excuse for fault in verdict.excuse.faults)
        elif isinstance(event, events.FaultFound):
            found[event.finding.tester] += 1
            met.update(filter(None, [event.finding.known]))  # That of a saved model shows only in its copy.
            if not event.finding.known:
                print("not recorded:", event.finding.case.parent.name, event.finding.failure.headline[:150])
    return met, programs, found


def applies(session, targets, rule):
    with session.pool.pair() as pair:
        runner = Runner(pair, session.examiner.timeouts, rule.load_case().program)
        own = targets[:1] if REFERENCE in rule.targets else [name for name in targets if name in rule.targets]
        return any(session.examiner.cases.holds(runner, name, rule) for name in own)


if __name__ == "__main__":
    main()
