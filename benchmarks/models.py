"""How long does `autoscan model` take on real networks, from the shell's point of view?

    python benchmarks/models.py [TARGETS [OPTION...]]

The networks are untrained, so nothing is downloaded. The target is tensorrt-plan unless some are named. On targets
that compute, a status of 0 says that the default bounds raised no alarm.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import paddle
from paddle import nn
from paddle.static import InputSpec
from paddle.vision import models

GOAL_SECONDS = 20


def networks():
    image = InputSpec([None, 3, 224, 224], "float32", "image")
    for name in ("resnet18", "mobilenet_v3_small", "shufflenet_v2_x0_25"):
        yield name, getattr(models, name)(), image
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 4, 1024, activation="gelu"), 6)
    yield (
        "transformer_encoder",
        nn.Sequential(nn.Embedding(1000, 256), encoder),
        InputSpec([None, None], "int64", "ids"),
    )


def main(target="tensorrt-plan", *options):
    paddle.seed(0)
    print(
        f"{'network':<21}{'status':>7}{'seconds':>9}{'CPU':>7}{'of goal':>9}  (engines, ops in Paddle) static, dynamic"
    )
    for name, layer, spec in networks():
        with tempfile.TemporaryDirectory() as folder:
            layer.eval()
            paddle.jit.save(layer, f"{folder}/{name}", [spec])
            command = [sys.executable, "-m", "autoscan", "model", name, "--target", target, "--report", "report.json"]
            before, started = os.times(), time.monotonic()
            done = subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True)
            seconds, cpu = time.monotonic() - started, sum(os.times()[2:4]) - sum(before[2:4])
            if done.returncode == 2:
                sys.exit(done.stderr + done.stdout)
            report = json.loads(Path(folder, "report.json").read_text())
        plans = report["plans"]
        counts = [(len(plan["engines"]), sum(entry["count"] for entry in plan["left_to_paddle"])) for plan in plans]
        print(f"{name:<21}{done.returncode:>7}{seconds:>9.1f}{cpu:>7.1f}{seconds / GOAL_SECONDS:>9.2f} ", *counts)
        for finding in report["findings"]:
            print(f"  {finding['target']}: {finding['message'].splitlines()[0][:200]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
