"""Pickled messages over a socket. Large arrays travel beside the pickle, and are not copied into it."""

from __future__ import annotations

import pickle
import socket
import struct
from collections.abc import Callable
from typing import Any

#: The pickle's size, and the number of arrays beside it.
_HEADER = struct.Struct("<QQ")
_SMALLEST_APART = 1 << 15
_ROOM = 4 << 20


def widen(channel: socket.socket) -> None:
    """With room for a whole message, sender and receiver need not take turns."""
    channel.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _ROOM)


def send(channel: socket.socket, message: Any, while_waiting: Callable[[], None] = lambda: None) -> None:
    apart: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes >= _SMALLEST_APART:
            apart.append(buffer.raw())
        return not is_large

    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_inside)
    head = struct.pack(f"<{len(apart) + 2}Q", len(payload), len(apart), *map(len, apart))
    for rest in (memoryview(head + payload), *apart):
        while rest:
            try:
                rest = rest[channel.send(rest) :]
            except TimeoutError:
                while_waiting()


def receive(channel: socket.socket, while_waiting: Callable[[], None] = lambda: None) -> Any:
    """The next message, or EOFError. `while_waiting` is called at each of the socket's time-outs."""
    length, count = _HEADER.unpack(_read(channel, _HEADER.size, while_waiting))
    sizes = struct.unpack(f"<{count}Q", _read(channel, 8 * count, while_waiting)) if count else ()
    payload = _read(channel, length, while_waiting)
    return pickle.loads(payload, buffers=[_read(channel, size, while_waiting) for size in sizes])


def _read(channel: socket.socket, size: int, while_waiting: Callable[[], None]) -> bytearray:
    buffer = bytearray(size)
    rest = memoryview(buffer)
    while rest:
        try:
            count = channel.recv_into(rest)
        except TimeoutError:
            while_waiting()
            continue
        if not count:
            raise EOFError
        rest = rest[count:]
    return buffer
