"""What the rules of fuse passes ask about a chain of ops."""

from __future__ import annotations

from collections.abc import Iterator

from autoscan.program.sites import Site, sites

from ..geometry import is_channels_last

CONVS = "conv2d depthwise_conv2d conv2d_transpose"
PRODUCTS = "matmul matmul_v2 mul"
#: How the predictor, or a later op, finds that a pass has removed a tensor.
MISSES_TENSOR = "is not found|is empty|not initialized|nullptr|No Input|DataType should be indicated"
#: How an elementwise op refuses operands that were lined up wrongly.
MISALIGNED = "Broadcast dimension mismatch"


def before(op: Site, op_types: str, through: str = "") -> Iterator[Site]:
    """The ops of those types whose result it reads, at once or after ops that a pass can fold away."""
    for maker in sites(op.program, layouts=op.layouts):
        if maker.op is op.op:
            return
        if set(maker.op.output_names).intersection(op.op.input_names):
            if maker.type in op_types.split():
                yield maker
            if maker.type in through.split():
                yield from before(maker, op_types, through)


def is_shared(op: Site) -> bool:
    """Whether its result has more than one use."""
    fetched = set(op.op.output_names).intersection(op.program.outputs)
    return len(fetched) + sum(reader.op is not op.op for reader in op.consumers()) > 1


def with_same_inputs(op: Site, op_types: str) -> list[Site]:
    """The other ops of those types that read the same tensors."""
    alike = sites(op.program, *op_types.split(), layouts=op.layouts)
    return [other for other in alike if other.op is not op.op and other.op.inputs == op.op.inputs]


def equals(op: Site) -> list[Site]:
    """The other ops that compute the same from the same tensors. The new IR merges them into one."""
    return [other for other in with_same_inputs(op, op.type) if other.op.attrs == op.op.attrs]


def renamed(slots: dict[str, list[str]], old: str, new: str) -> dict[str, list[str]]:
    return {slot: [new if name == old else name for name in names] for slot, names in slots.items()}


def channel_axis(layer: Site) -> int:
    return 3 if is_channels_last(layer) else 1


def convs_before(norm: Site) -> list[Site]:
    """The convolutions that a pass would fold it into."""
    return list(before(norm, CONVS, through="elementwise_add batch_norm dropout"))


def result_slot(layer: Site) -> str:
    return next((slot for slot in ("Output", "Y") if slot in layer.op.outputs), "Out")
