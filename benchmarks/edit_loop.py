"""How long the README's tester takes under plain pytest, from the shell's point of view. It needs a GPU.

Each round has an empty cache of its own, and runs twice, with a new seed each time.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

README = Path(__file__).parents[1] / "README.md"


def seconds(folder, target):
    command = [sys.executable, "-m", "pytest", "-q", "test_gelu.py", f"--autoscan-target={target}"]
    environment, started = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}, time.monotonic()
    finished = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"the tester failed, so its time says nothing:\n{finished.stdout[-3000:]}{finished.stderr[-500:]}")
    return time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--target", default="tensorrt")
    given, rounds = parser.parse_args(), []
    tester = next(text for text in re.findall(r"```python\n(.*?)```", README.read_text(), re.S) if "TestGelu" in text)
    for _ in range(given.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "test_gelu.py").write_text(tester)
            rounds.append([seconds(Path(scratch), given.target) for _ in range(2)])
    for label, times in zip(("cold", "the next time"), zip(*rounds)):
        print(f"{label}: {statistics.median(times):.1f} s, of {', '.join(f'{each:.1f}' for each in times)}")


if __name__ == "__main__":
    main()
