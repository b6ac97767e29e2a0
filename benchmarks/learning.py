"""Whether draws that learn find more distinct faults than even ones do in the same time.

    python benchmarks/learning.py [--max-time 600] [--seeds 1 2 3 4 5] [--at-once 2]

For each seed the two scans run side by side, each with one worker, on the targets of rediscovery.py. Even draws run
every check of every program, lean toward nothing, and give each op the same time. Neither side has a corpus.
"""

import argparse
import multiprocessing
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from autoscan.programs.recipe import Recipe
from rediscovery import scanned, timed_session

from autoscan.engine import shares


def faults_found(seed, is_even, max_time):
    with tempfile.TemporaryDirectory() as folder, timed_session(Path(folder), seed, max_time, workers=1) as session:
        if is_even:
            session.selection.is_timed = False
            shares._sightings = lambda result: {}
            Recipe.time_share = lambda recipe: 1.0
        tally = scanned(session, [])
    return len(tally.met), len(tally.unrecorded), tally.programs.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--max-time", type=int, default=600)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--at-once", type=int, default=2, help="scans that run at the same time, an even number")
    given = parser.parse_args()
    ratios = []
    with ProcessPoolExecutor(given.at_once, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        scans = {
            seed: [pool.submit(faults_found, seed, is_even, given.max_time) for is_even in (False, True)]
            for seed in given.seeds
        }
        for seed, sides in scans.items():
            learning, even = (side.result() for side in sides)
            ratios.append(learning[0] / even[0])
            told = "{} recorded faults and {} other findings in {:,} programs".format
            print(f"seed {seed}: learning {told(*learning)}; even {told(*even)}", flush=True)
    print(f"recorded faults, learning over even: median {statistics.median(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
