"""How much a known fault can hide: the share of checks that are excused when every output is wrong on purpose.

    python benchmarks/excuses.py TARGET [NAME...] [--max-examples N] [--graphs N] [--seed N] [--workers N]

With no name it scans `graphs` and the ops that have a rule for wrong outputs. No other op can be excused, so the
catalogue's true share is lower.

The rules' cases run first, without the plant. With it they would fail in another way, and no rule would hold.
"""

import argparse
import math
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.cases import case_trial
from autoscan.engine.sources.drawing import drawn_trials
from autoscan.engine.sources.testers import TesterSource
from autoscan.engine.trial import KnownCase
from autoscan.faults.rule import REFERENCE
from autoscan.oracle.failure import WRONG_OUTPUTS
from autoscan.oracle.status import Status
from autoscan.program.case_reader import load_case
from autoscan.targets.registry import load_target

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.wrong_outputs import wrong_outputs

from autoscan import catalogue


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target")
    parser.add_argument("names", nargs="*")
    for option, default in {"max-examples": 25, "graphs": 300, "seed": 1, "workers": 2}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    parser.add_argument("--max-time", type=float, default=math.inf, help="no check begins after this many seconds")
    given = parser.parse_args()
    rules = [rule for rule in catalogue.known_faults() if given.target in rule.targets]
    names = given.names or {"graphs", *(op for r in rules if set(r.kinds) & set(WRONG_OUTPUTS) for op in r.op_types)}
    testers = {name: tester for name, tester in catalogue.testers().items() if name in names}
    with (
        tempfile.TemporaryDirectory() as folder,
        Session(Settings((given.target,), workers=given.workers, out=Path(folder))) as session,
    ):
        try_cases(session, given.target, testers)
        with wrong_outputs(given.target):
            print_shares(*counts(session, trials(session, testers, given), time.monotonic() + given.max_time))


def try_cases(session, name, testers):
    rules = [rule for rule in catalogue.known_faults() if {name, REFERENCE} & set(rule.targets)]
    rules = [rule for rule in rules if "graphs" in testers or not rule.op_types or testers.keys() & rule.op_types]
    cases = [KnownCase(rule, case_trial(load_case(rule.case), [load_target(name)])) for rule in rules]
    for future in [session.pool.submit(session.examiner.examine_known_case, "case", case) for case in cases]:
        future.result()


def trials(session, testers, given):
    """By turns, so that a time limit leaves no tester out."""
    drawn = []
    for name, tester in testers.items():
        wanted = given.graphs if name == "graphs" else given.max_examples
        own = drawn_trials(TesterSource(session.selection, name, tester), given.seed, wanted)
        drawn += [(place / wanted, name, trial) for place, trial in enumerate(own)]
    return [(name, trial) for _, name, trial in sorted(drawn, key=lambda entry: entry[0])]


def counts(session, trials, deadline):
    """Of the checks that compared values or built shapes: how many there were, and which rules excused some."""
    compared, excused = Counter(), Counter()
    futures = [session.pool.submit(session.examiner.examine, name, trial, False, deadline) for name, trial in trials]
    for (name, _), future in zip(trials, futures):
        for verdict in (v for v in future.result().verdicts if v.values_compared or v.built):
            compared[name] += 1
            if verdict.status is Status.KNOWN:
                excused[name, verdict.known.name] += 1
    return compared, excused


def print_shares(compared, excused):
    def line(label, names):
        total, hidden = sum(compared[name] for name in names), sum(n for (t, _), n in excused.items() if t in names)
        return f"{label}: {hidden:,} of {total:,} excused ({hidden / max(total, 1):.2%})"

    print(line("ops", compared.keys() - {"graphs"}), line("graphs", {"graphs"}), sep="\n")
    for name in sorted({name for name, _ in excused}):
        print(" ", line(name, {name}), {rule: count for (tester, rule), count in excused.items() if tester == name})


if __name__ == "__main__":
    main()
