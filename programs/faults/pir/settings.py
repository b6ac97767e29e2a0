"""Faults of the new IR that need a setting of the deployment."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_3, fault

_PIR = "pir pir-onednn"


@fault("", _PIR, "error", paddle=PADDLE_3, settings="reloaded", says="number of variables to be saved is 0")
def pir_cannot_save_model_without_weights(op: Site, check: FailedCheck) -> bool:
    """With `enable_save_optim_model`, making the predictor raises if the passes leave no weight to save."""
    return True


@fault("", _PIR, "error", paddle=PADDLE_3, settings="reloaded", says="Unknown id onednn_op for decompress")
def pir_cannot_load_saved_onednn_ops(op: Site, check: FailedCheck) -> bool:
    """The optimised model is saved with oneDNN's ops in it, whose dialect the loader does not know. An fc
    is one even with oneDNN off."""
    return True


@fault(
    "",
    _PIR,
    "error",
    paddle=PADDLE_3,
    settings="cloned",
    says="holder_ should not be null|std::exception",
)
def pir_clone_lacks_folded_weights(op: Site, check: FailedCheck) -> bool:
    """A clone optimises the model again, in the scope from which its parent has erased the weights that it folded or
    found unused. It should take the parent's program."""
    return any(name in check.program.weights for name in op.op.input_names)


@fault("", _PIR, "error", paddle=PADDLE_3, settings="reloaded", says=r"variable named \S+ is not found in the scope")
def pir_reloaded_model_loses_unread_feed(op: Site, check: FailedCheck) -> bool:
    """Where the passes leave no reader of a feed, the reloaded model still lists it as an input, and raises when it is
    fed."""
    return any(f"named {name} is not" in check.failure.message for name in check.program.inputs)


@fault("", _PIR, "error", paddle=PADDLE_3, settings="memory", says="pass_name memory_optimize_pass", is_native=True)
def pir_memory_optim_finds_no_plan(op: Site, check: FailedCheck) -> bool:
    """With `enable_memory_optim`, a .json model's predictor asks for the result of a legacy pass that never ran."""
    return True
