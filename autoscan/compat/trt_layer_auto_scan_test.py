"""What TensorRT testers import under this name."""

from autoscan.compat.auto_scan_test import IgnoreReasons, SkipReasons, TrtLayerAutoScanTest
from autoscan.compat.paddle_patches import answer_runtime_version

__all__ = ["IgnoreReasons", "SkipReasons", "TrtLayerAutoScanTest"]

# A tester may ask while it is imported, for a skipIf, and Paddle raises where TensorRT is absent.
answer_runtime_version()
