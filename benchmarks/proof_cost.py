"""The share of a scan's time that goes into proving known faults: their cases, and the runs for each excuse.

    python benchmarks/proof_cost.py SCAN-ARGUMENT...

It runs `autoscan scan` with one worker and nothing remembered, so that the parts add up.
"""

import os
import sys
import tempfile
import time
from collections import Counter

from autoscan.cli import main
from autoscan.engine.triage.proof import Proof
from autoscan.engine.triage.rule_cases import RuleCases


class Stopwatch:
    """A proof inside a case is the case's time, and a case inside a proof too."""

    def __init__(self):
        self.seconds, self._parts, self._since = Counter(), ["the rest"], time.monotonic()

    def lap(self):
        now = time.monotonic()
        self.seconds["cases" if "cases" in self._parts else self._parts[-1]] += now - self._since
        self._since = now

    def around(self, method, part):
        def timed(*arguments):
            self.lap()
            self._parts.append(part)
            try:
                return method(*arguments)
            finally:
                self.lap()
                self._parts.pop()

        return timed


if __name__ == "__main__":
    watch = Stopwatch()
    Proof.explain, RuleCases.holds = watch.around(Proof.explain, "excuses"), watch.around(RuleCases.holds, "cases")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        main(["scan", *sys.argv[1:], "--workers", "1", "--out", f"{folder}/findings"])
    watch.lap()
    print(*(f"{part}: {seconds / watch.seconds.total():.1%}" for part, seconds in watch.seconds.items()), sep="; ")
