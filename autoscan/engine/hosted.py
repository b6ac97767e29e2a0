"""The part of a check that runs inside the worker."""

from __future__ import annotations

import traceback

from autoscan.errors import UsageError
from autoscan.oracle.failure import Failure, error_signature
from autoscan.targets.base import Declined, Job, Outcome, Target
from autoscan.targets.paddle.wheel import error_summary
from autoscan.workers.inside import printed

_LOG_TAIL = 32_000


def run_job(target: Target, job: Job) -> Outcome | Failure | UsageError:
    try:
        return target.run(job)
    except Declined as declined:
        return Outcome(declined=declined)
    except UsageError as error:
        return error
    except (Exception, SystemExit) as error:
        message = error_summary(error)
        log = printed()[-_LOG_TAIL:] + traceback.format_exc()
        return Failure("error", message, error_signature(message), log=log)


def warm_up(target: Target) -> list[str] | UsageError:
    try:
        return list(target.warm_up() or ())
    except UsageError as error:
        return error
    except Exception as error:
        return UsageError(f"target {target.name} does not start: {error_summary(error)}")
