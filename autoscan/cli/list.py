"""autoscan list"""

from __future__ import annotations

import textwrap
from argparse import Namespace

from autoscan import catalogue
from autoscan.report.console import make_console
from autoscan.targets.registry import load_target, target_names
from autoscan.tester.tellers import SkipRule, rules_of


def run(arguments: Namespace) -> int:
    console, testers = make_console(), catalogue.testers()
    tellers = [f"{name}: {rule}" for name, t in testers.items() for rule, _ in rules_of(t, SkipRule)]
    faults = [
        f"{fault.name} ({'/'.join(fault.kinds)} on {', '.join(fault.targets)}; {fault.versions}): {fault.note}"
        for fault in catalogue.known_faults()
    ]
    sections = {
        f"Catalogue ({len(testers)})": textwrap.wrap(" ".join(sorted(testers)), min(console.width, 110) - 2),
        f"Skip tellers ({len(tellers)})": tellers,
        f"Known faults ({len(faults)})": faults,
        "Targets (`autoscan doctor` shows which work here)": [
            f"{name:<15}{load_target(name).summary}" for name in target_names()
        ],
    }
    for title, lines in sections.items():
        console.print(title, style="bold")
        console.print(textwrap.indent("\n".join(lines), "  ") + "\n")
    return 0
