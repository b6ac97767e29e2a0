"""autoscan model"""

from __future__ import annotations

from argparse import Namespace

from autoscan.cli.running import is_stdout_taken, open_session, scan_and_report
from autoscan.engine.sources.models import ModelSource, load_in_worker
from autoscan.paddle.models.feeds import Wishes
from autoscan.paddle.models.files import find_model
from autoscan.program.check import Tolerance
from autoscan.program.variant import Options
from autoscan.report.console import make_console
from autoscan.report.plans import ModelReport, describe_plans
from autoscan.report.workarounds import describe_workarounds

STAND_IN = (
    "Only a translated copy is checked, and not the file, which this Paddle cannot load. "
    "Nothing here can show the copy to be faithful, so its failures are no findings."
)


def run(arguments: Namespace) -> int:
    files, wishes = find_model(arguments.path), Wishes(arguments.shape, arguments.range, arguments.data)
    options = Options(min_subgraph_size=arguments.min_subgraph_size)
    tolerance = arguments.tolerance and Tolerance(*arguments.tolerance)
    with open_session(arguments) as session:
        console, report = make_console(stderr=is_stdout_taken(session.settings)), ModelReport()
        loaded = load_in_worker(session.pool, files, wishes, session.settings.effective_seed, session.settings.timeout)
        source = ModelSource(session.selection, str(arguments.path), loaded, options, tolerance)
        title = f"{files.program}: {len(loaded.program.op_types):,} ops." + f" {STAND_IN}" * loaded.is_copy
        console.print("\n".join([title, *loaded.lines, ""]))
        report.notices += [STAND_IN] * loaded.is_copy
        status = scan_and_report(session, [source], report)
    for line in (*describe_plans(report.plans), *describe_workarounds(report.ordered_findings)):
        console.print(line, style=None if line.startswith(" ") else "bold")
    return status
