"""Naming the ops for which a back end declines a whole model, where it does not say."""

from __future__ import annotations

import time
from contextlib import suppress

from autoscan.engine.check.runner import Invalid, Runner
from autoscan.engine.results import Evidence
from autoscan.engine.triage.copies import copy_of
from autoscan.engine.triage.cutter import Cutter
from autoscan.oracle.status import Status
from autoscan.program.check import Check
from autoscan.program.saved import SavedProgram

_SECONDS = 60


def refused_ops(runner: Runner, check: Check) -> str | None:
    """Each form of each op is offered alone, with what plain Paddle computed for it."""
    program = copy_of(runner, runner.program) if isinstance(runner.program, SavedProgram) else runner.program
    if program is None:
        return None
    cutter, deadline = Cutter(Evidence(program, check), runner.run_plainly), time.monotonic() + _SECONDS
    tried: set[str] = set()
    refused: dict[str, str] = {}
    for place, op in enumerate(program.ops):
        form = repr((op.type, sorted(op.inputs), op.attrs, sorted(op.outputs_dtype.values())))
        if op.type in refused or form in tried or time.monotonic() > deadline:
            continue
        if (part := cutter.part([place])) and part.inputs and part.outputs:
            tried.add(form)
            with suppress(Invalid):
                verdict = runner.of(part).attempt(cutter.check_of(part)).verdict
                if verdict.status is Status.UNSUPPORTED:
                    refused[op.type] = f"{op.type}, as at {op.main_outputs[0]}" + f" ({verdict.note})" * (
                        not verdict.is_refusal_vague
                    )
    return f"it has no converter that takes {'; nor '.join(refused.values())}" if refused else None
