"""autoscan model"""

from __future__ import annotations

from argparse import Namespace

from autoscan.cli.running import open_session, scan_and_report
from autoscan.engine.model_source import ModelSource
from autoscan.models.feeds import Wishes
from autoscan.models.files import find_model
from autoscan.program.check import Tolerance
from autoscan.program.variant import Options
from autoscan.report.console import make_console
from autoscan.report.plans import ModelReport, describe_plans


def run(arguments: Namespace) -> int:
    files, wishes = find_model(arguments.path), Wishes(arguments.shape, arguments.range, arguments.data)
    options = Options(min_subgraph_size=arguments.min_subgraph_size)
    tolerance = arguments.tolerance and Tolerance(*arguments.tolerance)
    console, report = make_console(), ModelReport()
    with open_session(arguments) as session:
        source = ModelSource(session, str(arguments.path), files, wishes, options, tolerance)
        console.print("\n".join([*source.lines, ""]))
        status = scan_and_report(session, [source], report)
    for line in describe_plans(report.plans):
        console.print(line, style=None if line.startswith(" ") else "bold")
    return status
