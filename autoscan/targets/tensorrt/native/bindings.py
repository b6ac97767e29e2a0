"""Finding TensorRT's Python package, under any of its names and where `pip install --target` put it."""

from __future__ import annotations

import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from packaging.tags import parse_tag, sys_tags

from autoscan.targets.tensorrt.native.libraries import package_roots

#: The first only imports the second since TensorRT 8.6, and downloads from NVIDIA as it installs, so it may be absent.
_PACKAGES = ("tensorrt", "tensorrt_bindings")


def find_bindings() -> Path | None:
    """The package's folder. Nothing is imported to find it."""
    folders = (root / name for root in package_roots() for name in _PACKAGES)
    return next((f for f in folders if (f / "__init__.py").is_file() and _suits_this_python(f.parent)), None)


def import_tensorrt() -> Any:
    """Afterwards `import tensorrt` works too, as Paddle and Polygraphy expect."""
    if "tensorrt" in sys.modules or (folder := find_bindings()) is None:
        return import_module("tensorrt")
    sys.path.insert(0, str(folder.parent))
    try:
        if (folder.with_name("tensorrt_libs") / "__init__.py").is_file():
            import_module("tensorrt_libs")
        return sys.modules.setdefault("tensorrt", import_module(folder.name))
    finally:
        sys.path.remove(str(folder.parent))


def _suits_this_python(root: Path) -> bool:
    """Another Python's wheel is installed for its libraries alone: its module does not load."""
    for record in root.glob("tensorrt*.dist-info/WHEEL"):
        if re.match(r"tensorrt(_cu\d+)?(_bindings)?-", record.parent.name):
            lines = re.findall(r"^Tag: (\S+)", record.read_text(), re.M)
            if lines and {tag for line in lines for tag in parse_tag(line)}.isdisjoint(sys_tags()):
                return False
    return True
