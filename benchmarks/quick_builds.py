"""The same engine checks with TensorRT's builder left alone, and as autoscan runs it. It needs a GPU."""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from autoscan import OpTester, TensorConfig, Variant
from autoscan import strategies as gen
from autoscan.engine.check import in_worker
from autoscan.engine.pool import START_TIMEOUT
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.testers import TesterSource
from autoscan.report.report import Report
from autoscan.targets.registry import load_target
from autoscan.targets.tensorrt.native.quick_builds import PLAIN_BUILDS


class Layers(OpTester):
    def __init__(self, sizes):
        self.sizes = sizes

    def examples(self):
        for size in self.sizes:
            x, weights = TensorConfig([2, 3, 4, size]), {"Filter": TensorConfig([4, 3, 3, 3], low=-0.3, high=0.3)}
            yield gen.single_op("conv2d", {"Input": x}, weights=weights)
            yield gen.single_op("reduce_sum", {"X": x}, dim=[1])
            yield gen.single_op("softmax", {"X": x}, axis=1)

    def variants(self, program, defaults):
        return [Variant(dynamic_shape=True)]


def checks_a_minute(session, is_plain, rounds=1):
    for pair in session.pool.pairs:
        pair.gpu.call(exec, f"import os; os.environ[{PLAIN_BUILDS!r}] = {'1' * is_plain!r}", {}, timeout=START_TIMEOUT)
    report, started = Report(), time.perf_counter()
    sizes = [*range(4, 4 + len(session.pool.pairs))] * rounds
    for event in scan(session, [TesterSource(session.selection, "layers", Layers(sizes))]):
        report(event)
    assert report.scans[0].passed == report.scans[0].values_compared == 3 * len(sizes), report.scans[0]
    return 3 * len(sizes) / (time.perf_counter() - started) * 60


def compare(session):
    def warm_up(pair):
        pair.gpu.call(in_worker.warm_up, load_target("tensorrt"), timeout=START_TIMEOUT)

    _ = session.machine
    with ThreadPoolExecutor(len(session.pool.pairs)) as pool:
        list(pool.map(warm_up, session.pool.pairs))
    checks_a_minute(session, is_plain=False, rounds=2)  # So that both sides find cuDNN loaded.
    quick, plain = checks_a_minute(session, is_plain=False, rounds=5), checks_a_minute(session, is_plain=True)
    print(f"{', '.join(session.machine.gpus)}, {len(session.pool.pairs)} workers")
    print(f"engine checks a minute: {plain:,.0f} with plain builds, {quick:,.0f} as shipped, {quick / plain:.1f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=14)
    wanted = {"target": ("tensorrt",), "workers": parser.parse_args().workers}
    with tempfile.TemporaryDirectory() as folder, Session(Settings(out=Path(folder), **wanted)) as session:
        compare(session)
