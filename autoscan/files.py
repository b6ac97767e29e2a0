"""Writing files so that a reader never sees half of one, and nobody loses what they wrote."""

import hashlib
import os
import re
import shutil
import stat
import sys
import threading
from contextlib import suppress
from pathlib import Path

from autoscan.errors import UsageError

#: In a finding's folder: the digests of all that autoscan wrote there.
WRITTEN = ".written"
_MOST_LINKS = 40


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace a file in one step, making its folder first. A link, a pipe or a device is written through."""
    try:
        if is_stream(path):
            _write_stream(path, _encoded(content))
        else:
            _replace(Path(os.path.realpath(path)), _encoded(content))
    except OSError as error:
        raise _cannot_write(path, error) from None


def write_unless_edited(path: Path, content: str | bytes) -> bool:
    """Whether it was written. A file that holds anything but what this function once put there stays."""
    if is_edited(path):
        return False
    line = _record(path.name, _encoded(content))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Noted first and only ever appended, so that another scan never takes it for an edit.
        with path.with_name(WRITTEN).open("a+b") as records:
            records.seek(0)
            if line not in records.read():
                records.write(line)
    except OSError as error:
        raise _cannot_write(path, error) from None
    write_whole(path, content)
    return True


def is_edited(path: Path) -> bool:
    try:
        return _record(path.name, path.read_bytes()) not in path.with_name(WRITTEN).read_bytes()
    except OSError:
        return os.path.lexists(path)


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, which /dev/stdout is even if that leads to a file."""
    with suppress(OSError):
        return descriptor_of(path) is not None or stat.S_IFMT(path.stat().st_mode) in (stat.S_IFIFO, stat.S_IFCHR)
    return False


def descriptor_of(path: Path) -> int | None:
    """The descriptor of this process that a path such as /dev/stdout stands for."""
    for _ in range(_MOST_LINKS):
        if not os.path.islink(path):
            break
        if os.path.realpath(path.parent) == os.path.realpath("/proc/self/fd"):
            return int(path.name)
        path = path.parent / path.readlink()
    return None


def _write_stream(path: Path, data: bytes) -> None:
    # Opened anew, a descriptor's file would be emptied, even where the shell has it open for appending.
    descriptor = descriptor_of(path)
    if descriptor == 1:
        sys.stdout.flush()
    with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
        stream.write(data)


def _replace(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name[:50]}.{os.getpid()}.{threading.get_native_id()}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        partial.write_bytes(data)
        with suppress(OSError):
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _encoded(content: str | bytes) -> bytes:
    return content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content


def _record(name: str, data: bytes) -> bytes:
    return _encoded(f"{hashlib.sha256(data).hexdigest()}  {name}\n")


def _cannot_write(path: Path, error: OSError) -> UsageError:
    return UsageError(f"cannot write {path}: {error.strerror}. Free some space or choose another place.")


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
