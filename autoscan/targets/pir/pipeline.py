"""Running a program through Paddle 3's new IR and its passes, on the CPU."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from autoscan.errors import UsageError, did_you_mean
from autoscan.oracle.status import Status
from autoscan.paddle import pass_facts
from autoscan.paddle.builder import Model, build_model
from autoscan.paddle.models.deployed import is_pir_file
from autoscan.paddle.pass_log import logged_passes
from autoscan.paddle.predictor import Predictor, Setup, make_config, passes_left, runs_as_declared
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.tensor import TensorConfig
from autoscan.program.variant import Options
from autoscan.targets.base import Declined, Job, Outcome
from autoscan.targets.deployment import Deployment
from autoscan.workers.inside import printed, scratch_folder

_PLACEMENT = "onednn_placement_pass"
#: A predictor cannot be fed or read without these.
_PLUMBING = ("replace_fetch_with_shadow_output_pass", "remove_shadow_feed_pass")
#: Ops that compute nothing. The new IR makes a constant op of many an attribute, such as an axis.
_NOT_LISTED = {"feed", "data", "fetch", "full", "full_int_array"}
#: The translator's refusal. A later stage says the same of an op that a pass made up, which is a fault.
_NO_SUCH_OP = re.compile(r"Op (\S+) should have corresponding OpInfo.*op_translator\.cc", re.S)


def pir_pass_names(options: Options, onednn: bool) -> list[str]:
    """The passes that run under these options, in order."""
    if onednn and options.passes is not None and _PLACEMENT not in options.passes:
        options = replace(options, passes=(*options.passes, _PLACEMENT))
    return passes_left(options, _default_passes(onednn))


def run_in_pir(job: Job, onednn: bool) -> Outcome:
    """`reached` says that the new IR ran the program and, if passes are named, that they changed it."""
    options = job.options
    _require_passes(options)
    named = None if options.passes is None else pir_pass_names(options, onednn)
    try:
        with logged_passes() as logged:
            deployment = Deployment(job, _setup(job.model, onednn, named, options))
    except Exception as error:
        if absent := _NO_SUCH_OP.search(str(error)):
            raise Declined(Status.UNSUPPORTED, f"the new IR has no {absent[1]}") from None
        raise
    passes = {_registered(name): changed for name, changed in logged.items() if name not in _PLUMBING}
    runs, notes = runs_as_declared(job.model, job.runs)
    outcome = replace(deployment.outcome(runs), passes=passes, notes=notes)
    outcome.reached = any(map(passes.get, named)) if named else bool(passes)
    if job.lists_ops:
        outcome.ops = _ops_after(job.model, onednn, _listed_passes(options, onednn), options)
    return outcome


def computing_pir_ops(names: Sequence[str]) -> list[str]:
    """Names such as pd_op.relu or onednn_op.relu without their dialect, less those that compute nothing."""
    parts = [name.partition(".") for name in names]
    return [op for dialect, _, op in parts if op and dialect not in ("builtin", "0") and op not in _NOT_LISTED]


def new_ir_calls(model: Model, onednn: bool) -> list[tuple[Any, ...]]:
    """A .json model gets into the new IR unasked, as in a deployment. Paddle treats the two ways differently."""
    asked: list[tuple[Any, ...]] = (
        [] if is_pir_file(model) else [("enable_new_ir", True), ("enable_new_executor", True)]
    )
    return [*asked, ("enable_onednn" if onednn else "disable_onednn",)]


def _setup(model: Model, onednn: bool, passes: Sequence[str] | None = None, options: Options | None = None) -> Setup:
    calls = new_ir_calls(model, onednn)
    if passes is not None:
        calls.append(("enable_custom_passes", list(passes), True))
    return Setup(calls, replace(options or Options(), passes=None), logs=True)


def _listed_passes(options: Options, onednn: bool) -> list[str] | None:
    """The passes after which the op list is taken. None stands for Paddle's own list."""
    names = pir_pass_names(options, onednn)
    if options.ops_after is None:
        return None if options.passes is None else names
    return names[: pass_facts.place_after(options.ops_after, names)]


def _ops_after(model: Model, onednn: bool, passes: Sequence[str] | None, options: Options) -> list[str]:
    """A predictor does not show its new-IR program, but it can save it, as it is before constants are folded."""
    with scratch_folder() as folder:
        config = make_config(_setup(model, onednn, passes, options), model)
        config.enable_save_optim_model(True)
        config.set_optim_cache_dir(str(folder))
        try:
            Predictor(config)
        except ValueError as error:
            # By then the program is saved. It is the saving of its weights that needs at least one.
            if "number of variables to be saved is 0" not in str(error):
                raise
        saved = json.loads((folder / "_optimized.json").read_bytes())
    return computing_pir_ops([op["#"] for op in saved["program"]["regions"][0]["blocks"][0]["ops"]])


@cache
def _default_passes(onednn: bool) -> tuple[str, ...]:
    """Paddle has no getter for its list, but logs each pass that it runs."""
    relu = OpConfig("relu", {"X": ["x"]}, {"Out": ["out"]})
    model = build_model(ProgramConfig([relu], {}, {"x": TensorConfig([1])}, ["out"]))
    start = len(printed())
    Predictor(make_config(_setup(model, onednn), model))
    logged = re.findall(r"Running PIR pass \[(\w+)\]", printed(start))
    return tuple(_registered(name) for name in logged if name not in _PLUMBING)


def _registered(logged_name: str) -> str:
    """Some passes still log the name that they had before they were renamed."""
    return logged_name.replace("mkldnn", "onednn")


def _require_passes(options: Options) -> None:
    """A misspelt pass would otherwise be reported as the back end's fault."""
    for name in options.passes or ():
        if not pass_facts.exists_in_new_ir(name):
            hint = did_you_mean(name, _default_passes(True))
            raise UsageError(f"this Paddle's new IR has no pass {name!r}.{hint}")
