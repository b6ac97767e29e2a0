"""Faults of the passes that run before Paddle-TensorRT makes its engines."""

from __future__ import annotations

from autoscan.tester.known_faults import Scene
from autoscan.tester.sites import Site

from .tensorrt_nn import TRT, engine_fault


@engine_fault("cast", TRT, "value")
def trt_skips_rounding_to_half(op: Site, scene: Scene) -> bool:
    """trt_remove_amp_strategy_op_pass removes a cast from float32 to float16, and with it the rounding."""
    return (op.dtype(), op.dtype("Out")) == ("float32", "float16")


@engine_fault("quantize_linear", TRT, "crash")
def trt_static_quantised_filter_loses_axis(op: Site, scene: Scene) -> bool:
    """A pass replaces a filter's quantise and dequantise ops with a scale. To take that scale the filter becomes a
    tensor, which with static shapes loses its first axis and no longer fits its values."""
    return not scene.variant.dynamic_shape and op.is_weight("X") and op.rank() == 4 and op.shape()[0] > 1
