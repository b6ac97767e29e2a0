"""Which passes of `pir` and `pir-onednn` change a network of `layers`. It needs Paddle 3.

A pass counts where the program that Paddle prints after it differs from the one before, whatever its log says.
"""

from __future__ import annotations

import argparse
import re
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from autoscan import catalogue
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.drawing import drawn_trials
from autoscan.engine.sources.testers import TesterSource
from autoscan.paddle.models.deployed import model_of
from autoscan.paddle.pass_log import logged_passes
from autoscan.paddle.predictor import Predictor, Setup, make_config
from autoscan.program.saved import SavedProgram
from autoscan.program.traced import TracedProgram, Untraceable
from autoscan.program.variant import Options
from autoscan.targets.pir.pipeline import new_ir_calls, pir_pass_names
from autoscan.workers.inside import printed
from autoscan.workers.worker import WorkerLost

TARGETS = {"pir": False, "pir-onednn": True}
PRINTED = re.compile(r"IRPrinting on \S+ (before|after) (\w+) pass\n=+-+=+\n(.*?)\n\n", re.S)


def changes(program: SavedProgram, onednn: bool) -> tuple[set[str], set[str]]:
    """The passes that changed it, and those that say so."""
    model = model_of(program)
    with logged_passes() as logged, suppress(RuntimeError, ValueError, IndexError):  # A fault, which a scan reports.
        Predictor(make_config(Setup([*new_ir_calls(model, onednn), ("switch_ir_debug", True)], logs=True), model))
    texts = PRINTED.findall(printed())
    differing = {after[1] for before, after in zip(texts[::2], texts[1::2]) if before[2] != after[2]}
    said = {name for name, did in logged.items() if did}
    return {n.replace("mkldnn", "onednn") for n in differing}, {n.replace("mkldnn", "onednn") for n in said}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-examples", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    changed, logged = ({target: Counter[str]() for target in TARGETS} for _ in range(2))
    with tempfile.TemporaryDirectory() as out, Session(Settings(target=("pir",), workers=1, out=Path(out))) as session:
        source = TesterSource(session.selection, "layers", catalogue.testers()["layers"])
        for trial in drawn_trials(source, given.seed, given.max_examples):
            for target, onednn in TARGETS.items() if isinstance(trial.program, TracedProgram) else ():
                with suppress(Untraceable, WorkerLost):
                    found = session.pool.call(changes, trial.program.form_for(trial.tasks[0].check), onednn)
                    changed[target].update(found[0])
                    logged[target].update(found[1])
        for target, onednn in TARGETS.items():
            every = dict.fromkeys(session.pool.call(pir_pass_names, Options(), onednn))
            print(
                f"{target}: {sum(name in changed[target] for name in every)} of {len(every)} passes changed a network"
            )
            for name in every:
                print(f"  {name:<46}{changed[target][name]:>5} changed{logged[target][name]:>5} logged")


if __name__ == "__main__":
    import native_pass_coverage  # A worker finds `changes` by its module's name.

    native_pass_coverage.main()
