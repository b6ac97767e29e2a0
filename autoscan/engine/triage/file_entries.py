"""A baseline's entries for failures of a saved model that no copy explains. They hold for that very file alone."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

from autoscan.engine.check.agreement import differing_outputs
from autoscan.engine.finding import Finding
from autoscan.engine.results import Evidence
from autoscan.faults.baseline import Document
from autoscan.faults.entry import Entry
from autoscan.files import digest
from autoscan.oracle.failure import WRONG_OUTPUTS, Failure, Wording
from autoscan.program.case import Case, case_document, tensors_document
from autoscan.program.check import Check
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.program.saved import SavedProgram

#: The elements of each output that an entry keeps.
_SAMPLED = 256


def file_entry(finding: Finding) -> Document:
    failure, program, check = finding.failure, finding.evidence.program, finding.evidence.check
    op = program.ops[-1 if finding.blame.op is None else finding.blame.op]
    named = replace(program, ops=[OpConfig(op.type, {}, op.outputs)], inputs={})
    case = Case(
        named, check.target, failure.headline.splitlines()[0], Check(check.target, check.variant, check.options)
    )
    entry: Document = {"tester": finding.tester.rpartition("/")[2], "kind": failure.kind, "op": op.type}
    if failure.kind in WRONG_OUTPUTS:
        entry["gives"] = tensors_document(_sample(finding.evidence))
    else:
        entry["says"] = list(filter(None, Wording.of(failure))) or [""]
    entry["case"] = case_document(case)
    name = f"{check.target}-model-{failure.kind}-{digest(repr(entry))[:6]}"
    return json.loads(json.dumps({"name": name, "note": ""} | entry))


def entries_for(entries: Sequence[Entry], program: ProgramConfig, check: Check) -> list[Entry]:
    return [
        entry
        for entry in entries
        if isinstance(saved := entry.saved.program, SavedProgram)
        and isinstance(program, SavedProgram)
        and (saved.digest, entry.saved.target) == (program.digest, check.target)
    ]


def is_recorded(entry: Entry, failure: Failure, evidence: Evidence) -> bool:
    if failure.kind not in entry.kinds:
        return False
    if failure.kind not in WRONG_OUTPUTS:
        return entry.is_said_by(failure)
    return not differing_outputs(replace(evidence, expected=entry.gives, actual=_sample(evidence)))


def _sample(evidence: Evidence) -> Arrays:
    return {name: array.ravel()[:: array.size // _SAMPLED + 1] for name, array in (evidence.actual or {}).items()}
