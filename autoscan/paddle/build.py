"""What tells one build from another, where its version does not."""

from __future__ import annotations

import hashlib
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from autoscan.paddle import wheel


def fingerprint(folders: Iterable[Path], packages: Iterable[str]) -> str:
    """Changes with the processor, this worker's modules, Paddle's libraries, and the files of those given."""
    files = {Path(file) for module in list(sys.modules.values()) if (file := vars(module).get("__file__"))}
    files.update(Path(wheel.paddle().__file__).with_name("libs").glob("*"))
    files.update(path for folder in folders for path in folder.rglob("*") if path.suffix in (".py", ".json", ".so"))
    for name in packages:
        with suppress(metadata.PackageNotFoundError):
            files.update(Path(file.locate()) for file in metadata.files(name) or () if file.suffix != ".pyc")
    stamps = []
    for path in files:
        with suppress(OSError):
            stamps.append((path.name, (found := path.stat()).st_size, found.st_mtime_ns))
    processor = re.findall(r"^(?:model name|flags).*", Path("/proc/cpuinfo").read_text(), re.M)[:2]
    return hashlib.sha256(repr((sorted(stamps), processor)).encode(errors="replace")).hexdigest()
