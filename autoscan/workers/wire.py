"""Pickled messages over a socket."""

from __future__ import annotations

import pickle
import socket
import struct
from collections.abc import Callable
from typing import Any

_HEADER = struct.Struct("<Q")


def send(channel: socket.socket, message: Any, while_waiting: Callable[[], None] = lambda: None) -> None:
    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    rest = memoryview(_HEADER.pack(len(payload)) + payload)
    while rest:
        try:
            rest = rest[channel.send(rest) :]
        except TimeoutError:
            while_waiting()


def receive(channel: socket.socket, while_waiting: Callable[[], None] = lambda: None) -> Any:
    """The next message, or EOFError. `while_waiting` is called at each of the socket's time-outs."""
    (size,) = _HEADER.unpack(_read(channel, _HEADER.size, while_waiting))
    return pickle.loads(_read(channel, size, while_waiting))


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
