"""The share of a scan's time that goes into proving known faults: their cases, and the runs for each excuse.

    python benchmarks/proof_cost.py SCAN-ARGUMENT...

It runs `autoscan scan` with one worker and nothing remembered, so that the parts add up.
"""

import os
import sys
import tempfile
import time

from autoscan.cli import main
from autoscan.engine.triage.proof import Proof
from autoscan.engine.triage.rule_cases import RuleCases


class Stopwatch:
    """Counts a call inside another only once."""

    seconds, depth = 0.0, 0

    def around(self, method):
        def timed(*arguments):
            started = time.monotonic()
            self.depth += 1
            try:
                return method(*arguments)
            finally:
                self.depth -= 1
                self.seconds += (time.monotonic() - started) * (self.depth == 0)

        return timed


if __name__ == "__main__":
    watch, started = Stopwatch(), time.monotonic()
    Proof.explain, RuleCases.holds = watch.around(Proof.explain), watch.around(RuleCases.holds)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        main(["scan", *sys.argv[1:], "--workers", "1", "--out", f"{folder}/findings"])
    print(f"proof: {watch.seconds:.1f} s, {watch.seconds / (time.monotonic() - started):.1%} of the scan")
