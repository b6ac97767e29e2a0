"""Making a baseline's entry of a finding: finding out what the back end computes, so that the fault is known again."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autoscan import catalogue
from autoscan.engine.check.agreement import differing_outputs
from autoscan.engine.check.runner import Invalid, Runner
from autoscan.engine.finding import Finding
from autoscan.engine.results import Evidence, Failures, Verdict, failed_parts
from autoscan.engine.triage.cutter import check_for
from autoscan.engine.triage.proof import Proof
from autoscan.faults.baseline import Document
from autoscan.faults.entry import Entry, read_entry
from autoscan.faults.explanations import Explanation, guesses
from autoscan.faults.rewrites import output_names
from autoscan.faults.rule import Excuse, Rule
from autoscan.files import digest
from autoscan.oracle.failure import WRONG_OUTPUTS, Failure, Wording
from autoscan.paddle.reference import Request, run_reference
from autoscan.program.case import Case, case_document, tensors_document
from autoscan.program.document import Node
from autoscan.program.runs import Feeds
from autoscan.program.tensor import TensorConfig
from autoscan.workers.worker import WorkerLost

_MOST_EXPLANATIONS = 4
#: A reduced case is too small to tell explanations apart, so it is grown this many times.
_GROWTHS = 2


def learnt_entry(runner: Runner, finding: Finding, unreduced: Verdict, explains: bool) -> Document:
    """`runner` has the finding's program. Without `explains`, no guess at its outputs is made."""
    failure, evidence, program = finding.failure, finding.evidence, finding.evidence.program
    places = dict.fromkeys(
        [len(program.ops) - 1 if finding.blame.op is None else finding.blame.op, *range(len(program.ops))]
    )
    triggers = sorted(finding.patterns[0].triggers, key=repr)
    entry: Document = {
        "name": "new",
        "note": "",
        "tester": finding.tester.rpartition("/")[2],
        "kind": failure.kind,
        "in_reference": failure.in_reference,
        "flaky": finding.frequency.showed < finding.frequency.tries,
        "op": program.ops[next(iter(places))].type,
        "needs": [trigger._asdict() for trigger in triggers],
    }
    case = case_document(Case(program, finding.target, failure.headline.splitlines()[0], evidence.check))
    if isinstance(finding.known, Rule):
        entry |= {"known_fault": finding.known.name, "needs": []}
    if failure.kind not in WRONG_OUTPUTS:
        entry["says"] = list(dict.fromkeys(filter(None, Wording.of(failure)))) or [""]
    elif "known_fault" not in entry:
        samples = [(failure, evidence), *_grown(runner, evidence)]
        found = (_explained(runner, entry | {"case": case}, place, samples, unreduced) for place in places if explains)
        entry |= next(filter(None, found), {}) or _recorded_outputs(runner, failure, evidence)
    essence = [finding.target, sorted(set(program.op_types)), {k: v for k, v in entry.items() if k != "tester"}]
    entry["name"] = f"{finding.target}-{entry['op']}-{failure.kind}-{digest(repr(essence))[:6]}"
    return json.loads(json.dumps({k: v for k, v in entry.items() if v or k == "note"} | {"case": case}))


def as_rule(entry: Document) -> Entry:
    return read_entry(Node(json.loads(json.dumps(entry)), "entry"), Path(), catalogue.known_faults())


def _grown(runner: Runner, evidence: Evidence) -> Failures:
    """The failures of the same ops on other values, and on larger tensors."""
    program, failures = evidence.program, []
    for step in range(_GROWTHS + 1):
        program = replace(program, inputs=_refilled(program.inputs, step), weights=_refilled(program.weights, step))
        with suppress(Invalid, WorkerLost):
            attempt = runner.of(program).attempt(check_for(evidence.check, program, []))
            failures += [pair for pair in attempt.failures if pair[0].kind in WRONG_OUTPUTS]
            runs = runner.call_cpu(run_reference, Request(program, moves=True)).runs
            program = program.with_inputs(runs[-1].feeds) if runs else program
    return failures


def _refilled(tensors: Feeds, step: int) -> Feeds:
    """Values on the same side of zero, where the case has only one, since the op may have a domain."""

    def refilled(tensor: TensorConfig, seed: int) -> TensorConfig:
        low = 0.1 if step == 0 and (tensor.data > 0).all() else None
        return TensorConfig(
            [int(size) for size in tensor.shape],
            dtype=tensor.dtype,
            fill="distinct",
            seed=seed,
            low=low,
            lod=tensor.lod,
        )

    return {
        name: refilled(tensor, 100 * step + place) if tensor.dtype.kind == "f" else tensor
        for place, (name, tensor) in enumerate(tensors.items())
    }


def _explained(runner: Runner, entry: Document, place: int, samples: Failures, unreduced: Verdict) -> Document | None:
    """The guesses at one op that explain every sample. Those that explain the unreduced failure too are better."""
    op = samples[0][1].program.ops[place]
    name = output_names(op, "Out")[0]
    pairs = [
        (e.expected[name], e.actual[name])
        for _, e in samples
        if e.expected and e.actual and name in e.expected and name in e.actual
    ]
    # An explanation is its own proof, and a mode was never shown to matter.
    about = {"op": op.type, "needs": [trigger for trigger in entry["needs"] if trigger["what"] != "mode"]}

    def explains(guess: Explanation, failures: Failures, others: Sequence[Rule] = ()) -> bool:
        rule = as_rule(entry | about | {"computes": [guess]})
        found = Proof(runner, [rule, *others]).explain(failures)
        return isinstance(found, Excuse) and rule in found.faults

    fitting = [guess for guess in guesses(op, pairs) if explains(guess, samples)]
    better = [guess for guess in fitting if explains(guess, [failed_parts(unreduced)], catalogue.known_faults())]
    return about | {"computes": (better or fitting)[:_MOST_EXPLANATIONS]} if fitting else None


def _recorded_outputs(runner: Runner, failure: Failure, evidence: Evidence) -> Document:
    """What the target gives on the case, unless that is stale memory. With other outputs it is another fault."""
    runner.pair.replace_workers(evidence.check.target)
    again = [other for found, other in runner.attempt(evidence.check).failures if found.run == failure.run]
    is_steady = again and evidence.has_values and not differing_outputs(replace(again[0], expected=evidence.actual))
    return {"gives": tensors_document(evidence.actual or {})} if is_steady else {}
