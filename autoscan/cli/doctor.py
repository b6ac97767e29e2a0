"""autoscan doctor"""

from __future__ import annotations

from argparse import Namespace

from autoscan.cli.running import open_session
from autoscan.engine.session import Session
from autoscan.engine.sources.cases import case_trial
from autoscan.errors import UsageError
from autoscan.program.case import Case
from autoscan.report.conclusion import BAD_USAGE, FOUND, OK
from autoscan.report.console import make_console
from autoscan.targets.registry import load_target, target_names
from autoscan.targets.tensorrt.native.libraries import find_libraries

_STYLES = {"works": "green", "missing": "yellow", "untried": "yellow", "broken": "red"}


def run(arguments: Namespace) -> int:
    console = make_console()
    with open_session(arguments) as session:
        machine, environment = session.machine, session.pool.environment
        facts = {
            "autoscan": environment["paddle-autoscan"],
            "Python": environment["python"],
            "Paddle": machine.paddle,
            "TensorRT compiled against": machine.trt_compiled,
            "TensorRT loaded": machine.trt_loaded and f"{machine.trt_loaded} ({find_libraries().get('libnvinfer')})",
            "GPUs": ", ".join(machine.gpus),
        }
        for label, value in facts.items():
            console.print(f"{label:<27}{value or 'none'}")
        console.print(machine.trt_mismatch or "", style="yellow")
        names, states = session.settings.target or target_names(), set()
        width = max(map(len, names)) + 2
        for name in names:
            state, detail = _try(session, name)
            states.add(state)
            console.print(f"{name:<{width}}{state:<9}{detail}", style=_STYLES[state])
    if "missing" in states and session.settings.target:
        return BAD_USAGE
    return FOUND if "broken" in states else OK


def _try(session: Session, name: str) -> tuple[str, str]:
    try:
        target = load_target(name)
        if missing := target.missing(session.machine):
            return "missing", f"{missing.why}. To fix it: {missing.fix}"
        result = session.examiner.examine("doctor", case_trial(Case(target.sample_program()), [target]))
    except UsageError as error:
        return "broken", str(error)
    if problem := result.invalid or next((v.failure.headline for v in result.verdicts if v.failure), None):
        return "broken", problem
    compared = {"values": "values_compared", "node counts": "nodes_compared", "built shapes": "built"}
    done = [label for label, flag in compared.items() if any(getattr(v, flag) for v in result.verdicts)]
    if not done:
        reason = next((verdict.note for verdict in result.verdicts if verdict.note), None)
        return ("untried", f"it declines the test program: {reason}") if reason else ("broken", "it checked nothing")
    if not any(verdict.reached for verdict in result.verdicts):
        return "untried", "it agrees with Paddle, but its back end took no part in the test program"
    return "works", " ".join([f"compared {' and '.join(done)}.", *result.notices])
