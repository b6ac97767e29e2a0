"""What the rules' cases did on a build, kept from one scan to the next."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from contextlib import suppress

import platformdirs

from autoscan.errors import UsageError
from autoscan.files import write_whole

_MOST_BUILDS = 20
#: Variables that differ between shells, jobs or tests. Any other may change what a back end does.
_BESIDE_THE_POINT = re.compile(
    r"(_|(OLD)?PWD|SHLVL|TMPDIR|COLUMNS|LINES|(PYTEST|GITHUB|RUNNER|CI|SSH|TERM|TMUX|XDG|DBUS|VSCODE)\w*)"
)


class Memory:
    """Only a cache: where it cannot be read or written, the cases run again."""

    def __init__(self, build: str) -> None:
        variables = sorted(item for item in os.environ.items() if not _BESIDE_THE_POINT.fullmatch(item[0]))
        self._builds = platformdirs.user_cache_path("autoscan") / "known-faults"
        self._folder = self._builds / hashlib.sha256(repr((build, variables)).encode(errors="replace")).hexdigest()[:32]

    def recall(self, key: str) -> str | None:
        try:
            return (self._folder / key).read_text("ascii")
        except (OSError, ValueError):
            return None

    def keep(self, key: str, word: str) -> None:
        with suppress(OSError, UsageError):
            if not self._folder.exists():
                for old in sorted(self._builds.glob("*"), key=os.path.getmtime)[:-_MOST_BUILDS]:
                    shutil.rmtree(old, ignore_errors=True)
            write_whole(self._folder / key, word)
