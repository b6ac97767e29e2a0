"""What code that runs inside a worker may ask of it."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def printed(start: int = 0) -> str:
    """All that this call has printed so far, native code included, from character `start` on."""
    sys.stdout.flush()
    sys.stderr.flush()
    return os.pread(2, os.fstat(2).st_size, 0).decode(errors="replace")[start:]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder that goes away afterwards, even when the worker dies."""
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        yield Path(folder)
