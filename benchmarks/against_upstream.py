"""Valid programs a second, on autoscan against on Paddle's own harness, start-up included.

    python benchmarks/against_upstream.py PADDLE/test/ir/inference [--programs N] [--rounds N]

Each side is one pytest process on copies of the same seven testers, with the same number of valid programs
for each and without their GPU configurations.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HARNESS = ["auto_scan_test.py", "program_config.py"]
TESTERS = [
    "test_fc_fuse_pass.py",
    "test_conv_bn_fuse_pass.py",
    "test_layer_norm_fuse_pass.py",
    "test_matmul_scale_fuse_pass.py",
    "test_onednn_fc_activation_fuse_pass.py",
    "test_mkldnn_conv_gelu_fuse_pass.py",
    "test_mkldnn_mish_op.py",
]
#: The same for both sides. A rejected program is drawn again, so that both check as many valid ones.
CONFTEST = """
import os

import auto_scan_test
import hypothesis
import pytest

PROGRAMS = int(os.environ["PROGRAMS"])
hypothesis.settings.register_profile("benchmark", hypothesis.settings.default, max_examples=PROGRAMS)
hypothesis.settings.load_profile("benchmark")
valid = []


@pytest.fixture(autouse=True)
def same_terms(request):
    tester = request.instance
    is_valid, configs = tester.is_program_valid, tester.sample_predictor_configs
    tester.is_program_valid = lambda program: hypothesis.assume(is_valid(program)) and not valid.append(1)
    tester.sample_predictor_configs = lambda program: (each for each in configs(program) if not each[0].use_gpu())
    if scan := getattr(tester, "run_and_statis", None):
        terms = {"max_examples": PROGRAMS, "min_success_num": 0, "max_duration": -1}
        tester.run_and_statis = lambda **given: scan(**given | terms)


def pytest_sessionfinish():
    with open("valid.txt", "w") as file:
        print(len(valid), file=file)
"""


class Timing(NamedTuple):
    programs: int
    wall: float
    cpu: float


def timed(folder: Path, programs: int, cores: list[int], on_autoscan: bool, *more: str) -> Timing:
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--assert=plain", *TESTERS, *more]
    ours = ["--autoscan-compat", f"--autoscan-max-examples={programs}", "--autoscan-seed=0", "--autoscan-report=r.json"]
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    started, cpu_before = time.monotonic(), _children_cpu()
    finished = subprocess.run(
        command + (ours if on_autoscan else ["-p", "no:autoscan"]),
        cwd=folder,
        env=os.environ | threads | {"PROGRAMS": str(programs)},
        capture_output=True,
        text=True,
        errors="replace",
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    wall, cpu = time.monotonic() - started, _children_cpu() - cpu_before
    if finished.returncode:
        sys.exit(f"a tester failed, so its time says nothing:\n{finished.stdout[-3000:]}{finished.stderr[-500:]}")
    if not on_autoscan:
        return Timing(int((folder / "valid.txt").read_text()), wall, cpu)
    # autoscan draws a few programs more than it checks, and only the checked ones count.
    scans = json.loads((folder / "r.json").read_text())["scans"]
    checked = {scan["tester"]: scan["generated"] - scan["filtered"] - scan["invalid"] for scan in scans}
    return Timing(sum(checked.values()), wall, cpu)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="test/ir/inference in Paddle's source")
    parser.add_argument("--programs", type=int, default=300, help="valid programs for each tester (default: 300)")
    parser.add_argument("--rounds", type=int, default=1, help="run all sides this often, and take the medians")
    parser.add_argument("--profile", action="store_true", help="then say where autoscan's time goes on one core")
    arguments = parser.parse_args()
    if absent := [name for name in (*HARNESS, *TESTERS) if not (arguments.folder / name).is_file()]:
        parser.error(f"{arguments.folder} has no {absent[0]}: name test/ir/inference in Paddle's source")
    cores = sorted(os.sched_getaffinity(0))
    sides = {"Paddle's harness, 1 core": (cores[:1], False), "autoscan, 1 core": (cores[:1], True)}
    sides |= {"autoscan, 2 cores": (cores[:2], True)} if len(cores) > 1 else {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)  # Paddle's harness writes beside its own file.
        for name in (*HARNESS, *TESTERS):
            shutil.copy(arguments.folder / name, folder)
        (folder / "conftest.py").write_text(CONFTEST)
        rounds = [
            [timed(folder, arguments.programs, *side) for side in sides.values()] for _ in range(arguments.rounds)
        ]
        if arguments.profile:
            for name in ("upstream_profile.py", "costs.py"):
                shutil.copy(Path(__file__).with_name(name), folder)
            whole = timed(folder, arguments.programs, cores[:1], True, "-p", "upstream_profile").cpu
            print(f"{(folder / 'profile.txt').read_text()}{whole:6.1f} s  in all, with the start of the fork server")
    medians = [Timing(*map(statistics.median, zip(*timings))) for timings in zip(*rounds)]
    print(f"{'':26}{'programs':>9}{'wall s':>9}{'CPU s':>9}{'ratio by wall':>15}{'ratio by CPU':>14}")
    theirs = medians[0]
    for name, (programs, wall, cpu) in zip(sides, medians):
        share = programs / theirs.programs
        ratios = f"{share * theirs.wall / wall:15.2f}{share * theirs.cpu / cpu:14.2f}"
        print(f"{name:26}{programs:9.0f}{wall:9.1f}{cpu:9.1f}{ratios}")


if __name__ == "__main__":
    main()
