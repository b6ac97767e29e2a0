"""An op's slots and attributes, as someone who writes its tester needs them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from autoscan.errors import UsageError, as_spelt_in, did_you_mean
from autoscan.paddle import wheel
from autoscan.paddle.definitions import definitions
from autoscan.paddle.models.legacy import BOOKKEEPING, attr_type_name

_BACK_END_SWITCHES = {"use_cudnn", "use_mkldnn", "use_onednn", "mkldnn_data_type", "use_quantizer", "force_cpu"}
#: An op with one of these reads or writes files, talks to other processes or runs code.
_REACHING_OUT = {
    "ring_id", "endpoint", "endpoints", "epmap", "table_id", "TableId", "table_names", "peer", "nranks",
    "file_path", "filename", "forward_callable_id", "sub_block", "blocks",
}  # fmt: skip


class Slot(NamedTuple):
    name: str
    is_list: bool
    is_optional: bool


class Attribute(NamedTuple):
    #: INT, FLOATS and so on.
    kind: str
    #: None where it has none, or only an empty one.
    default: Any


@dataclass
class Signature:
    op_type: str
    inputs: list[Slot]
    #: Without those that only the gradient reads.
    outputs: list[Slot]
    attrs: dict[str, Attribute]
    #: Why the op must not be run on made-up inputs, if it must not.
    hazard: str | None


def signature_of(op_type: str) -> Signature | UsageError:
    protos = wheel.op_protos()
    if (op_type := as_spelt_in(op_type, protos)) not in protos:
        return UsageError(
            f"Paddle {wheel.paddle().__version__} registers no op {op_type!r}.{did_you_mean(op_type, protos)} "
            "Use the name that a saved model has, such as elementwise_add for paddle.add."
        )
    proto, defaults = protos[op_type], definitions([op_type])[op_type].defaults
    attrs = {
        attr.name: Attribute(attr_type_name(attr.type), defaults.get(attr.name))
        for attr in proto.attrs
        if attr.name not in BOOKKEEPING | _BACK_END_SWITCHES
    }
    outputs = [slot for slot in proto.outputs if not slot.intermediate] or proto.outputs
    return Signature(op_type, list(map(_slot, proto.inputs)), list(map(_slot, outputs)), attrs, _hazard(proto))


def _slot(slot: Any) -> Slot:
    return Slot(slot.name, slot.duplicable, slot.dispensable)


def _hazard(proto: Any) -> str | None:
    if not proto.outputs:
        return "it has no output to compare"
    if _REACHING_OUT.intersection(attr.name for attr in proto.attrs):
        return "it uses files, other processes or a block of ops"
    return (
        None if {proto.type, wheel.core()._get_phi_kernel_name(proto.type)} & _cpu_kernels() else "it has no CPU kernel"
    )


@cache
def _cpu_kernels() -> set[str]:
    """The first list lacks ops that pick their kernel as they run, such as cast, and the second the oldest ops."""
    listings = wheel.core()._get_all_register_op_kernels(), wheel.core()._get_registered_phi_kernels()
    return {name for listing in listings for name, keys in listing.items() if "cpu" in str(keys).lower()}
