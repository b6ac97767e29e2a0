"""Programs of one op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.tensor import TensorConfig

Slots = Mapping[str, TensorConfig | Sequence[TensorConfig] | None]


def single_op(
    op_type: str,
    inputs: Slots,
    /,
    *,
    weights: Slots | None = None,
    outputs: Sequence[str] | Mapping[str, int] = ("Out",),
    attrs: Mapping[str, Any] | None = None,
    **more_attrs: Any,
) -> ProgramConfig:
    """A program of one op, whose tensors are named after their slots; keyword arguments are its attributes.

    `inputs` are fed and `weights` are stored in the model. A slot can hold a list (X0, X1, ...), or None
    to leave it out. `outputs` are the slots to fetch, each with a count if it holds several; "Out"
    stands for the op's first output, whatever that is called.
    """
    slots: dict[str, list[str]] = {}
    fed, stored = _named(inputs, slots), _named(weights or {}, slots)
    counts = (
        outputs if isinstance(outputs, Mapping) else dict.fromkeys([outputs] if isinstance(outputs, str) else outputs)
    )
    made = {}
    for slot, count in counts.items():
        stem = f"{slot}_out" if slot in slots else slot
        made[slot] = [stem] if count is None else [f"{stem}{index}" for index in range(count)]
    op = OpConfig(op_type, slots, made, {**(attrs or {}), **more_attrs})
    return ProgramConfig([op], stored, fed, op.output_names)


def _named(given: Slots, slots: dict[str, list[str]]) -> dict[str, TensorConfig]:
    """The tensors by name. Their names are added to `slots`."""
    tensors: dict[str, TensorConfig] = {}
    for slot, content in given.items():
        if content is None:
            continue
        if slot in slots:
            raise ValueError(f"slot {slot} is given both as an input and as a weight")
        named = (
            {f"{slot}{i}": t for i, t in enumerate(content)} if isinstance(content, (list, tuple)) else {slot: content}
        )
        slots[slot] = list(named)
        tensors |= named  # type: ignore[arg-type]
    return tensors
