"""The classes of Paddle's own test harness, as adapters over autoscan's engine."""

from autoscan.compat.auto_scan_test import (
    AutoScanTest,
    CutlassAutoScanTest,
    IgnoreReasons,
    MkldnnAutoScanTest,
    OnednnAutoScanTest,
    PassAutoScanTest,
    PirMkldnnAutoScanTest,
    PirOnednnAutoScanTest,
    SkipReasons,
    TrtLayerAutoScanTest,
)
from autoscan.compat.convert_test import OPConvertAutoScanTest
from autoscan.compat.pass_test import PassTest
from autoscan.compat.program_config import BlockConfig, OpConfig, ProgramConfig, TensorConfig, VarType

__all__ = [
    "AutoScanTest",
    "BlockConfig",
    "CutlassAutoScanTest",
    "IgnoreReasons",
    "MkldnnAutoScanTest",
    "OPConvertAutoScanTest",
    "OnednnAutoScanTest",
    "OpConfig",
    "PassAutoScanTest",
    "PassTest",
    "PirMkldnnAutoScanTest",
    "PirOnednnAutoScanTest",
    "ProgramConfig",
    "SkipReasons",
    "TensorConfig",
    "TrtLayerAutoScanTest",
    "VarType",
]
