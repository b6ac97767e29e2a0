"""Faults of constant folding."""

from __future__ import annotations

from autoscan.tester.known_faults import Scene
from autoscan.tester.sites import Site

from . import BOTH, fault


def is_folded(op: Site, name: str) -> bool:
    """Whether a tensor is a weight once constants are folded: no feed has a part in it."""
    needed = {name}
    for earlier in reversed(op.program.ops):
        if needed.intersection(earlier.output_names):
            needed.update(earlier.input_names)
    return needed.isdisjoint(op.program.inputs)


def folded_inputs(op: Site) -> list[str]:
    return [name for name in op.op.input_names if is_folded(op, name)]


@fault("", "onednn passes tensorrt-plan tensorrt", "error", paddle=BOTH)
def folding_runs_the_fetch(op: Site, scene: Scene) -> bool:
    """Where a fetched tensor depends on no feed, constant_folding_pass tries to fold the fetch op too, and raises."""
    is_constant = not any(name in scene.program.inputs for name in op.op.input_names)
    return is_constant and "[operator < fetch > error]" in scene.failure.message
