"""Faults of the passes that fold an op into a weight which another op reads too."""

from __future__ import annotations

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Rewrite, changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site, sites

from .. import BOTH, fault
from ..conditions import after
from ..norms import factors_of
from .patterns import CONVS, before, convs_before


def _sharers(layers: list[Site], slot: str) -> list[tuple[Site, Site]]:
    """Each of the layers, with each other op that has its weight in that slot."""
    return [
        (layer, other)
        for layer in layers
        for other in sites(layer.program, layouts=layer.layouts)
        if layer.is_weight(slot) and other.op is not layer.op and other.op.inputs.get(slot) == [layer.name(slot)]
    ]


def _stored(op: Site, slot: str) -> np.ndarray:
    if not op.is_weight(slot):
        raise Unpredicted
    return op.program.weights[op.name(slot)].data


def _with_folded_filter(norm: Site, check: FailedCheck) -> list[Rewrite]:
    if norm.type == "batch_norm" and not (norm.is_weight("Scale") and norm.is_weight("Variance")):
        raise Unpredicted
    factors = factors_of(norm) if norm.type == "batch_norm" else _stored(norm, "Scale")

    def folded(conv: Site) -> np.ndarray:
        filters = _stored(conv, "Filter")
        if conv.type == "conv2d_transpose":
            return filters * factors[: filters.shape[1], None, None]
        return filters * factors[: len(filters), None, None, None]

    return [changed(other, Filter=folded(conv)) for conv, other in _sharers(convs_before(norm), "Filter")]


@fault("batch_norm", "passes onednn tensorrt", "value", paddle=BOTH, instead=_with_folded_filter)
def conv_bn_pass_changes_shared_filter(op: Site, check: FailedCheck) -> list[Site]:
    """The conv_bn passes multiply the factors into the filter itself, even where a second convolution uses it."""
    return [site for pair in _sharers(convs_before(op), "Filter") for site in pair]


@fault("affine_channel", "onednn", "value", paddle=BOTH, instead=_with_folded_filter)
def conv_affine_pass_changes_shared_filter(op: Site, check: FailedCheck) -> list[Site]:
    """conv_affine_channel's pass multiplies Scale into the filter itself, even where a second convolution uses it."""
    return [site for pair in _sharers(list(before(op, CONVS)), "Filter") for site in pair]


def _scaled_sharers(scale: Site) -> list[tuple[Site, Site]]:
    return _sharers(list(before(scale, "matmul matmul_v2", through="scale dropout")), "Y")


def _with_scaled_weight(op: Site, check: FailedCheck) -> list[Rewrite]:
    factor = np.float32(op.attr("scale", 1) if op.type == "scale" else 1 - op.attr("dropout_prob", 0.5))
    return [changed(other, Y=_stored(product, "Y") * factor) for product, other in _scaled_sharers(op)]


@fault("scale dropout", "passes onednn", "value", paddle=BOTH, instead=_with_scaled_weight)
def matmul_scale_pass_changes_shared_weight(op: Site, check: FailedCheck) -> list[Site]:
    """matmul_v2_scale_fuse_pass multiplies the factor into the weight itself, even where a second product uses it."""
    return [site for pair in _scaled_sharers(op) for site in pair]


@fault("scale dropout", "passes onednn", "error", paddle=BOTH, says="The node to be removed does not exist")
def matmul_scale_pass_meets_second_scale(op: Site, check: FailedCheck) -> list[Site]:
    """Where two scales read one product, the matmul_scale passes fuse both, and raise at the second."""
    products = list(before(op, "matmul matmul_v2", through="dropout"))
    scales = [scale for product in products for scale in after(product, "scale dropout") if scale.op is not op.op]
    return [*products, *scales] if scales else []
