"""autoscan list"""

from __future__ import annotations

import textwrap
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence

from autoscan import catalogue
from autoscan.errors import UsageError, as_spelt_in, did_you_mean
from autoscan.faults.rule import REFERENCE, Rule
from autoscan.report.console import make_console
from autoscan.targets.registry import load_target, registered_name, target_names
from autoscan.tester.op_tester import OpTester
from autoscan.tester.tellers import SkipRule, rules_of

_WIDEST = 110
#: A paragraph, and how far its first line and the others are indented.
_Entry = tuple[str, int, int]


def run(arguments: Namespace) -> int:
    console, testers, faults = make_console(), catalogue.testers(), catalogue.known_faults()
    sections = _details(arguments.names, testers, faults) if arguments.names else _overview(testers, faults)
    for title, entries in sections.items():
        console.print(title, style="bold")
        for text, first, others in entries:
            wrapper = textwrap.TextWrapper(
                min(console.width, _WIDEST), " " * first, " " * others, break_on_hyphens=False
            )
            console.print(wrapper.fill(text))
        console.print()
    return 0


def _overview(testers: Mapping[str, OpTester], faults: Sequence[Rule]) -> dict[str, list[_Entry]]:
    """The known faults are too many to spell out, so each target names the ops that have one."""
    sides = {name: [fault for fault in faults if name in fault.targets] for name in (*target_names(), REFERENCE)}
    return {
        f"Catalogue ({len(testers)})": [(" ".join(sorted(testers)), 2, 2)],
        "Skip tellers": _tellers(testers),
        f"Known faults ({len(faults)}), by target and op (`autoscan list NAME` describes those of an op or a target)": [
            (f"{f'{name} ({len(own)})':<21}{' '.join(sorted({op for f in own for op in f.op_types[:1]}))}", 2, 23)
            for name, own in sides.items()
            if own
        ],
        "Targets (`autoscan doctor` shows which work here)": [
            (f"{name:<15}{load_target(name).summary}", 2, 17) for name in target_names()
        ],
    }


def _details(names: Iterable[str], testers: Mapping[str, OpTester], faults: Sequence[Rule]) -> dict[str, list[_Entry]]:
    sections = {}
    choices = [*testers, *target_names(), REFERENCE, *(word for f in faults for word in (f.name, *f.op_types))]
    for name in (as_spelt_in(registered_name(typed), choices) for typed in names):
        own = [fault for fault in faults if name in (fault.name, *fault.op_types, *fault.targets)]
        if not own and name not in (*testers, *target_names(), REFERENCE):
            raise UsageError(f"{name!r} is no op of the catalogue, target or known fault.{did_you_mean(name, choices)}")
        if name in testers and (tellers := _tellers({name: testers[name]})):
            sections[f"{name}: skip tellers"] = tellers
        sections[f"{name}: known faults ({len(own)})"] = [entry for fault in own for entry in _fault(fault)]
    return sections


def _tellers(testers: Mapping[str, OpTester]) -> list[_Entry]:
    holders: dict[str, list[str]] = {}
    for name, tester in testers.items():
        for rule, _ in rules_of(tester, SkipRule):
            holders.setdefault(str(rule), []).append(name)
    return [(f"{', '.join(names)}: {rule}", 2, 4) for rule, names in holders.items()]


def _fault(fault: Rule) -> list[_Entry]:
    where = f"{' or '.join(fault.kinds)} of {', '.join(fault.op_types) or 'any op'} on {', '.join(fault.targets)}"
    return [(f"{fault.name}: {where} ({fault.versions})", 2, 6), (fault.note, 4, 4)]
