"""A predictor on the CPU that is made and run as its variant says."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from autoscan.oracle.failure import AT_ONCE, CHANGED_INPUT, Failure
from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.paddle.clones import can_run_at_once, run_at_once
from autoscan.paddle.predictor import PLAIN_CPU, Predictor, Setup, make_config
from autoscan.paddle.sharing import SharingPredictor
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Run
from autoscan.program.saved import SavedProgram, is_pir_model
from autoscan.program.variant import SETTINGS
from autoscan.targets.base import Answer, Declined, Job, Outcome
from autoscan.workers.inside import scratch_folder

WITHOUT_ONEDNN = tuple(name for name in SETTINGS if name != "cache")
_SETTING_CALLS: dict[str, tuple[Any, ...]] = {
    "memory": ("enable_memory_optim", True),
    # Each new shape then evicts the last.
    "cache": ("set_mkldnn_cache_capacity", 1),
    # An odd number, since it divides few sizes evenly.
    "threads": ("set_cpu_math_library_num_threads", 3),
}
_PRECISION_CALLS = {"bf16": "enable_mkldnn_bfloat16", "int8": "enable_mkldnn_int8"}
NO_BFLOAT16 = "this processor has no bfloat16: oneDNN needs AVX-512 for it"


def precision_calls(precision: str) -> list[tuple[Any, ...]]:
    """Those that follow the call that turns oneDNN on."""
    if precision == "bf16" and not wheel.core().supports_bfloat16():
        raise Declined(Status.UNSUPPORTED, NO_BFLOAT16)  # Paddle would compute in FP32, and only log that.
    return [(_PRECISION_CALLS[precision],)] if precision in _PRECISION_CALLS else []


def usual_settings(settings: Sequence[str], program: ProgramConfig, reloads: bool = True) -> list[str]:
    """Paddle overwrites nearly any tensor that it has handed back, and optimises the memory of no .json model.

    Nor can it save a model that is left with no weight. One that is built from ops always has a spare.
    """
    can_reload = reloads and not isinstance(program, SavedProgram)
    unusual = {"tensors", None if can_reload else "reloaded", "memory" if is_pir_model(program) else None}
    return [name for name in settings if name not in unusual]


class Deployment:
    def __init__(self, job: Job, setup: Setup, folder: Path | None = None) -> None:
        """With a folder the model is loaded from files there, and else from memory."""
        self._model, self._settings, self._folder, self._scratch = job.model, job.variant.settings, folder, ExitStack()
        calls = [*setup.calls, *precision_calls(job.variant.precision)]
        calls += [_SETTING_CALLS[name] for name in self._settings if name in _SETTING_CALLS]
        self._setup = replace(setup, calls=calls)
        if "reloaded" in self._settings:
            self._folder = folder or self._scratch.enter_context(scratch_folder())
            calls = [*calls, ("set_optim_cache_dir", str(self._folder)), ("enable_save_optim_model", True)]
        #: The one that ran the passes. Under some settings another gives the answers.
        self.predictor = Predictor(make_config(replace(setup, calls=calls), job.model, self._folder))

    def outcome(self, runs: Sequence[Run]) -> Outcome:
        with self._scratch:  # A clone reads the model's files again.
            return self._outcome(runs)

    def _outcome(self, runs: Sequence[Run]) -> Outcome:
        first = self._serving()
        serving = first.clone() if "cloned" in self._settings else first
        outcome = Outcome([Answer(run.label, serving.run(run.feeds)) for run in runs], run_seconds=serving.seconds)
        if isinstance(serving, SharingPredictor):
            outcome.breaches = self._own_breaches(serving.breaches, runs)
        elif "concurrent" in self._settings:
            if not can_run_at_once():
                raise Declined(Status.UNSUPPORTED, "this Paddle does not export ZeroCopyRun, so clones cannot overlap")
            outcome.answers += [Answer(*answer, AT_ONCE) for answer in run_at_once(serving, runs)]
        return outcome

    def _own_breaches(self, breaches: list[Failure], runs: Sequence[Run]) -> list[Failure]:
        """The first of each kind. A program may itself assign to its input, and then plain Paddle changes it too."""
        if any(breach.signature == CHANGED_INPUT for breach in breaches):
            plain = SharingPredictor(make_config(PLAIN_CPU, self._model), "tensors" in self._settings)
            for run in runs:
                plain.run(run.feeds)
            breaches = [each for each in breaches if each.signature != CHANGED_INPUT or each not in plain.breaches]
        firsts: dict[str, Failure] = {}
        for breach in breaches:
            firsts.setdefault(breach.signature, breach)
        return list(firsts.values())

    def _serving(self) -> Predictor | SharingPredictor:
        is_sharing = "shared" in self._settings or "tensors" in self._settings
        if not (is_sharing or "reloaded" in self._settings):
            return self.predictor
        config = self._reloading() if "reloaded" in self._settings else make_config(self._setup, self._model)
        return SharingPredictor(config, "tensors" in self._settings) if is_sharing else Predictor(config)

    def _reloading(self) -> Any:
        """Each line of Paddle has its own way to load what it has optimised."""
        assert self._folder is not None
        params, calls = self._folder / "_optimized.pdiparams", self._setup.calls
        if not params.exists():
            raise Declined(Status.NOT_APPLICABLE, "under this configuration Paddle saves no optimised model")
        if wheel.is_paddle3():
            calls = [*calls, ("set_optim_cache_dir", str(self._folder)), ("use_optimized_model", True)]
            return make_config(replace(self._setup, calls=calls), self._model, self._folder)
        files = str(params.with_suffix(".pdmodel")), str(params)
        return make_config(replace(self._setup, calls=[("set_model", *files), *calls, ("switch_ir_optim", False)]))
