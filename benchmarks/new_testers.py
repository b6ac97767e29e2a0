"""For how many ops does `autoscan new` write a tester that passes as it is?

    python benchmarks/new_testers.py [catalogue | OP...]

With no op named: a seeded sample of the ops that have a CPU kernel and compute a tensor,
or of the catalogue's ops, which are those that inference models use.
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from autoscan import catalogue
from autoscan.cli.new import write_tester
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.paddle import wheel
from autoscan.paddle.signature import signature_of

SAMPLE, CATALOGUE_SAMPLE = 60, 30


def chosen(names):
    if names == ["catalogue"]:
        return sorted(random.Random(0).sample(sorted(catalogue.testers().keys() & wheel.op_protos()), CATALOGUE_SAMPLE))
    if names:
        return names
    computing = [op for op in sorted(wheel.op_protos()) if not op.endswith("_grad") and not signature_of(op).hazard]
    print(f"{SAMPLE} of {len(computing)} ops")
    return sorted(random.Random(0).sample(computing, SAMPLE))


def main():
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder, Session(Settings(out=Path(folder))) as session:
        for op in chosen(sys.argv[1:]):
            todo = write_tester(session, op, Path(folder, f"test_{op}.py"))
            outcome = "passes" if todo is None else "runs" if todo.startswith("It runs") else "to fill in"
            outcomes[outcome] += 1
            print(f"{op:<34}{outcome:<12}{(todo or '').partition(': ')[2][:200]}", flush=True)
    for outcome, count in outcomes.most_common():
        print(f"{outcome}: {count} ({count / outcomes.total():.0%})")


if __name__ == "__main__":
    main()
