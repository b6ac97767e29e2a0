"""Which passes change a program of `graphs`, and which of the teller's op types reach the plan. It needs Paddle 2.6."""

from __future__ import annotations

import argparse
import sys
import tempfile
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from autoscan import catalogue
from autoscan.engine import events
from autoscan.engine.results import Verdict
from autoscan.engine.scan import scan
from autoscan.engine.session import Session
from autoscan.engine.settings import Settings
from autoscan.engine.sources.testers import TesterSource

PLAN = "tensorrt-plan"
#: The names under which the wheel has two of the teller's ops.
RENAMED = {"flatten2": "flatten", "fused_conv2d_add_act": "conv2d_fusion"}


def verdicts(session: Session, names: Iterable[str]) -> Iterator[Verdict]:
    testers = catalogue.testers()
    for event in scan(session, [TesterSource(session.selection, name, testers[name]) for name in names]):
        if isinstance(event, events.ProgramChecked):
            yield from event.result.verdicts
        elif isinstance(event, events.TesterFailed):
            sys.exit(f"{event.tester}: {event.message}")


def show(title: str, reached: set[str], every: set[str]) -> None:
    print(f"{title}: {len(reached & every)} of {len(every)}")
    print(textwrap.fill(" ".join(sorted(every - reached)), 120, initial_indent="  left: ", subsequent_indent=" " * 8))


def planned(verdict: Verdict) -> list[str]:
    """The op types that the teller was shown, after every pass before it."""
    given = (verdict.partition and verdict.partition.given) or []
    return given + [RENAMED[name] for name in given if name in RENAMED]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-time", type=float, default=300)
    parser.add_argument("--max-examples", type=int, help="so many programs, in place of the time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--teller", type=Path, help="the op types of op_teller.cc's lists, one a line")
    given = parser.parse_args()
    changed: dict[str, Counter[str]] = defaultdict(Counter)
    seen: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        common = {"seed": given.seed, "workers": given.workers, "shrink_time": 0, "out": Path(folder)}
        budget = {"max_examples": given.max_examples} if given.max_examples else {"max_time": given.max_time}
        with Session(Settings(target=("onednn", PLAN), variant=("fp32",), **budget, **common)) as session:
            for verdict in verdicts(session, ["graphs"]):
                changed[verdict.check.target].update({name: int(did) for name, did in verdict.passes.items()})
                seen.update(planned(verdict))
            for target, counts in changed.items():
                show(f"passes of {target} that changed a program", set(+counts), set(counts))
            if given.teller:
                teller = {line for line in given.teller.read_text().splitlines() if line and line[0] != "#"}
                session.reset(Settings(target=(PLAN,), max_examples=5, **common))
                for verdict in verdicts(session, sorted((teller - seen) & catalogue.testers().keys())):
                    seen.update(planned(verdict))
                show("op types of the teller that reached the plan, with their own testers", seen, teller)


if __name__ == "__main__":
    main()
