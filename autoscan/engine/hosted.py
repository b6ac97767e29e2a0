"""The parts of a check that run inside the worker."""

from __future__ import annotations

import traceback

from autoscan.errors import UsageError
from autoscan.oracle.failure import Failure, error_signature
from autoscan.program.runs import OWN, Run
from autoscan.targets.base import Declined, Job, Outcome, Target
from autoscan.targets.paddle.wheel import error_summary
from autoscan.targets.reference import Reference, Request, run_reference
from autoscan.workers.inside import printed
from autoscan.workers.worker import WorkerLost

_LOG_TAIL = 32_000


def reference_without_own_feeds(request: Request) -> Reference:
    """The caller has those feeds, and they may be large."""
    reference = run_reference(request)
    reference.runs = [Run(OWN, {}) if run.label == OWN else run for run in reference.runs]
    return reference


def run_job(target: Target, job: Job) -> Outcome | Failure | UsageError:
    try:
        outcome = target.run(job)
    except Declined as declined:
        return Outcome(declined=declined)
    except UsageError as error:
        return error
    except WorkerLost as lost:  # A process that the target started for itself.
        return Failure(lost.kind, str(lost), lost.cause, log=printed()[-_LOG_TAIL:])
    except (Exception, SystemExit) as error:
        message = error_summary(error)
        log = printed()[-_LOG_TAIL:] + traceback.format_exc()
        return Failure("error", message, error_signature(message), log=log)
    if not isinstance(outcome, Outcome):
        return UsageError(f"target {target.name} gave {type(outcome).__name__}, but its run must give an Outcome")
    return outcome


def warm_up(target: Target) -> list[str] | UsageError:
    try:
        return list(target.warm_up() or ())
    except UsageError as error:
        return error
    except Exception as error:
        return UsageError(f"target {target.name} does not start: {error_summary(error)}")
