"""How a batch_norm is folded into the filter before it."""

from __future__ import annotations

import numpy as np

from autoscan.faults.rewrites import Rewrite, changed
from autoscan.program.sites import Site


def _parameter(op: Site, slot: str) -> np.ndarray:
    return op.program.tensors[op.name(slot)].data


def _deviation(norm: Site) -> np.ndarray:
    return np.sqrt(_parameter(norm, "Variance") + np.float32(norm.attr("epsilon", 1e-5)))


def factors_of(norm: Site) -> np.ndarray:
    """What it multiplies each channel by."""
    return _parameter(norm, "Scale") / _deviation(norm)


def folded_into(conv: Site, norm: Site, factors: np.ndarray) -> list[Rewrite]:
    """The filter takes these factors, one for each slice along its first axes, and the norm only shifts."""
    shift = _parameter(norm, "Bias") + _parameter(norm, "Mean") * (1 - factors_of(norm))
    scaled = _parameter(conv, "Filter") * factors.reshape(factors.shape + (1,) * (4 - factors.ndim))
    return [changed(conv, Filter=scaled), changed(norm, Scale=_deviation(norm), Bias=shift)]
