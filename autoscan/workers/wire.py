"""Pickled messages over a socket. Large arrays travel beside the pickle, and are not copied into it."""

from __future__ import annotations

import mmap
import os
import pickle
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

#: The pickle's size, and the number of arrays beside it.
_HEADER = struct.Struct("<QQ")
#: An array's size and its place on the shelf.
_ARRAY = struct.Struct("<Qq")
_IN_THE_SOCKET = -1
_SMALLEST_APART = 1 << 15
_READ_AHEAD = 1 << 16
_SOCKET_ROOM = 4 << 20
_SHELF_ROOM = 32 << 20

if int(np.__version__.partition(".")[0]) < 2:  # The other end may be another interpreter, with NumPy 2's names.
    for name in ("multiarray", "numeric"):
        sys.modules.setdefault(f"numpy._core.{name}", import_module(f"numpy.core.{name}"))


def new_shelf() -> int:
    """Memory for both ends of a wire to map. Only the pages that get used count."""
    shelf = os.memfd_create("autoscan-shelf")
    with suppress(OSError):  # A limit on the size of files applies here too, and leaves the shelf empty.
        os.ftruncate(shelf, _SHELF_ROOM)
    return shelf


class Wire:
    """One end. With a shelf the two ends must take turns, since each message overwrites the last one's arrays."""

    def __init__(self, channel: socket.socket, shelf: int | None = None) -> None:
        self.channel = channel
        # A socket allocates fresh pages for all that it carries, which costs several times a copy.
        self._shelf = memoryview(mmap.mmap(shelf, 0) if shelf is not None and os.fstat(shelf).st_size else b"")
        # With room for a whole message, the sender need not wait for the receiver.
        channel.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_ROOM)
        # Reading ahead takes a message in one call. It would lose files that follow one, as on a wire with no shelf.
        self._incoming = channel.makefile("rb", buffering=0 if shelf is None else _READ_AHEAD)

    def time_out_after(self, microseconds: int) -> None:
        """In the kernel. Python's own time-out doubles the system calls, and each gives up the GIL to a busy thread."""
        self.channel.setblocking(True)
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            self.channel.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", *divmod(microseconds, 10**6)))

    def send(self, message: Any, while_waiting: Callable[[], None] = lambda: None) -> None:
        arrays: list[bytes] = []
        overflow: list[memoryview] = []
        used = 0

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            nonlocal used
            size = len(array := buffer.raw())
            if size < _SMALLEST_APART:
                return True
            if used + size <= len(self._shelf):
                self._shelf[used : used + size] = array
                arrays.append(_ARRAY.pack(size, used))
                used += size
            else:
                overflow.append(array)
                arrays.append(_ARRAY.pack(size, _IN_THE_SOCKET))
            return False

        payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_inside)
        for rest in (memoryview(b"".join((_HEADER.pack(len(payload), len(arrays)), *arrays, payload))), *overflow):
            while rest:
                try:
                    rest = rest[self.channel.send(rest) :]
                except BlockingIOError:
                    while_waiting()

    def receive(self, while_waiting: Callable[[], None] = lambda: None) -> Any:
        """The next message, or EOFError. `while_waiting` is called at each of the socket's time-outs."""
        length, count = _HEADER.unpack(self._read(_HEADER.size, while_waiting))
        places = _ARRAY.iter_unpack(self._read(_ARRAY.size * count, while_waiting)) if count else ()
        payload = self._read(length, while_waiting)
        arrays = [
            self._read(size, while_waiting) if at == _IN_THE_SOCKET else bytearray(self._shelf[at : at + size])
            for size, at in places
        ]
        return pickle.loads(payload, buffers=arrays)

    def close(self) -> None:
        self._incoming.close()
        self.channel.close()
        self._shelf = memoryview(b"")

    def _read(self, size: int, while_waiting: Callable[[], None]) -> bytearray:
        buffer = bytearray(size)
        rest = memoryview(buffer)
        while rest:
            if (count := self._incoming.readinto(rest)) is None:
                while_waiting()
            elif not count:
                raise EOFError
            rest = rest[count:]
        return buffer
