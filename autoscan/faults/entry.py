"""A fault that a user has accepted: a reduced case, and what was learnt of it, as a rule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from autoscan.faults.explanations import rewriter_of
from autoscan.faults.rewrites import Rewrite, changed
from autoscan.faults.rule import REFERENCE, FailedCheck, Rewriter, Rule
from autoscan.faults.trigger import Trigger
from autoscan.oracle.failure import KINDS, WRONG_OUTPUTS, Failure, Wording
from autoscan.program.case import Case
from autoscan.program.case_reader import read_case
from autoscan.program.document import Node
from autoscan.program.runs import Arrays
from autoscan.program.sites import Site, sites
from autoscan.program.tensor_reader import TensorReader
from autoscan.versions import VersionRanges

_UNEXPLAINED = "no explanation fits its outputs"


@dataclass(frozen=True, eq=False)
class Entry(Rule):
    saved: Case = field(kw_only=True)
    #: The tester that found it, whose scans try its case.
    tester: str = ""
    wording: Wording | None = None
    #: What the target gave on the case, where no explanation says that.
    gives: Arrays | None = None

    def load_case(self) -> Case:
        return self.saved

    @property
    def has_words(self) -> bool:
        return self.wording is not None or super().has_words

    def is_said_by(self, failure: Failure) -> bool:
        return super().is_said_by(failure) if self.wording is None else self.wording.fits(failure)


def read_entry(node: Node, folder: Path, catalogue: Sequence[Rule]) -> Entry:
    """Keys of the user's own, such as a ticket, are passed over."""
    node.require_spelling(("name", "note", "tester", "kind", "op", "needs", "says", "computes", "gives", "case"), 0.8)
    tensors = TensorReader(folder)
    case, kind = read_case(node["case"], tensors), node["kind"].choice(KINDS)
    op_type, triggers = node["op"].choice(tuple(case.program.op_types)), node.optional("needs", _triggers, [])
    target = REFERENCE if node.optional("in_reference", lambda n: n.of(bool)) else node["case"]["target"].text()
    own: dict[str, Any] = {
        "name": node["name"].text(),
        "note": node.optional("note", Node.text, ""),
        "targets": (target,),
        "versions": VersionRanges(),
        "saved": case,
        "tester": node["tester"].text(),
    }
    if known := next((rule for rule in catalogue if rule.name == node.optional("known_fault", Node.text)), None):
        return Entry(**vars(known) | own)
    instead, gives = node.optional("computes", lambda n: n.each(_rewriter), []), node.optional("gives", tensors)
    is_unexplained = kind in WRONG_OUTPUTS and not instead
    removable = [trigger for trigger in triggers if trigger.what in ("changed", "input") and trigger.op_type == op_type]
    return Entry(
        kinds=(kind,),
        op_types=(op_type,),
        condition=partial(_surroundings, {op.type for op in case.program.ops}, triggers),
        settings=case.check.variant.settings if case.check else (),
        instead=tuple(instead),
        unpredictable=_UNEXPLAINED if is_unexplained else None,
        avoided_by=partial(_without_triggers, removable) if removable else None,
        intermittent=node.optional("flaky", lambda n: n.of(bool), False),
        wording=None if kind in WRONG_OUTPUTS else Wording(*[*node["says"].names(), ""][:2]),
        gives=gives and {name: tensor.data for name, tensor in gives.items()},
        **own,
    )


def _triggers(node: Node) -> list[Trigger]:
    def trigger(item: Node) -> Trigger:
        what: Any = item["what"].choice(("changed", "mode", "input", "dtype", "left out"))
        return Trigger(item["op_type"].text(), what, item["name"].text(), item.value.get("value"))

    return node.each(trigger)


def _rewriter(node: Node) -> Rewriter:
    with node.blamed():
        return rewriter_of(node.of(dict))


def _surroundings(op_types: set[str], triggers: Sequence[Trigger], op: Site, check: FailedCheck) -> list[Site]:
    """The op and those of the case's other types, if the program has them all with all that the fault needs."""

    def has_triggers(site: Site) -> bool:
        return all(trigger.holds(site.op, site.program) for trigger in triggers if trigger.op_type == site.type)

    others = [site for site in sites(op.program) if site.type in op_types - {op.type} and has_triggers(site)]
    group = [op, *others]
    return group if has_triggers(op) and {site.type for site in group} == op_types else []


def _without_triggers(triggers: Sequence[Trigger], op: Site, check: FailedCheck) -> Rewrite:
    defaults = {trigger.name: trigger.value for trigger in triggers if trigger.what == "changed"}
    return changed(op, *(trigger.name for trigger in triggers if trigger.what == "input"), **defaults)
