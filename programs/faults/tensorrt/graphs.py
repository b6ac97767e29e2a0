"""What a converter's fault does to the ops that follow it in the same engine."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import applies
from . import math, nn, shapes
from .nn import GOES_WRONG, TRT, engine_fault

#: The faults that give a tensor another shape or dtype, but never stop the build of a lone op.
_MISSHAPING = (
    math.trt_casts_unary_back_to_integer,
    math.trt_cumsum_of_scalar,
    math.trt_static_reduce_keeps_batch,
    nn.trt_deconv_ignores_output_size,
    nn.trt_deconv_same_padding_differs,
    nn.trt_pool_empty_window,
    nn.trt_pool_pads_moving_axis,
    nn.trt_resize_scale_rounds_size_down,
    nn.trt_static_ceil_pool_pads_with_zeros,
    shapes.trt_strided_slice_to_scalar,
)


@engine_fault("", TRT, GOES_WRONG)
def trt_misshapen_tensor_breaks_its_reader(op: Site, check: FailedCheck) -> bool:
    """Where another known fault gives a tensor the wrong shape or dtype, the op that reads it can fail in any way."""
    is_flattened = op.type == "cumsum" and bool(op.attr("flatten")) and op.rank() > 1
    return bool(op.consumers()) and (is_flattened or any(applies(fault, op, check) for fault in _MISSHAPING))
