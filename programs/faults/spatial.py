"""Faults of convolutions and poolings on the CPU and in the TensorRT plan."""

from __future__ import annotations

from autoscan.tester.known_faults import Scene
from autoscan.tester.sites import Site

from . import PADDLE_2, fault


@fault("depthwise_conv2d", "tensorrt-plan tensorrt", "error", paddle=PADDLE_2)
def nhwc_pass_refuses_op(op: Site, scene: Scene) -> bool:
    """trt_support_nhwc_pass raises on an NHWC op that is not in its lists, instead of leaving it alone."""
    return op.attr("data_format") == "NHWC" and f"{op.type} op not supported" in scene.failure.message
