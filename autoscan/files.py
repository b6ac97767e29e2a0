"""Writing files so that a reader never sees half of one."""

import hashlib
import os
import re
import threading
from pathlib import Path

from autoscan.errors import UsageError


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, making its folder first."""
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_native_id()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. Free some space or choose another place.") from None


def require_writable(folder: Path, purpose: str) -> None:
    """Fail before a scan, not after it, when its results would have nowhere to go."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.exists(path))
    if not existing.is_dir():
        raise UsageError(f"cannot write {purpose} to {folder}: {existing} is not a folder.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise UsageError(f"cannot write {purpose} to {folder}: {existing} is not writable. Choose another place.")


def slug(name: str) -> str:
    """A tester's or a case's name as a part of a file name."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", re.split(r"::|/", name)[-1].removesuffix(".json")).strip("_-")[:60] or "case"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
