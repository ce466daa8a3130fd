"""Has a process of ours make any system call, as code that had subverted it could."""

import ctypes
import os
import signal
import struct
from pathlib import Path

from harness.preload import preloaded
from harness.processes import is_alive
from harness.waiting import wait_for

CHANNEL = 3  # a worker's descriptor for the supervisor

# What a worker says, as in proxy/ipc/messages.h.
CONFIRM, WANT_LEAF, WANT_CONNECTION, AUDIT, LINKED, PONG, WANT_PERMIT, CONFINED = range(8)


def number(value: int) -> bytes:
    return struct.pack("!Q", value)


def text(value: bytes) -> bytes:
    return struct.pack("!I", len(value)) + value


def message(kind: int, body: bytes = b"") -> bytes:
    return bytes([kind, 0]) + text(body)


def want_connection(host: str, port: int = 443, method: bytes = b"", target: bytes = b"") -> bytes:
    request = text(host.encode()) + number(port) + text(method) + text(target)
    return message(WANT_CONNECTION, number(1 << 40) + request)


class Puppets:
    def __init__(self, folder: Path):
        self._file = folder / "order"
        self._file.write_bytes(bytes(8192))
        self.environment = preloaded("puppet", folder, ORDER_FILE=self._file)

    def call(self, pid: int, name: str, *arguments: int | bytes) -> int:
        """The result, or the error's number negated. One argument may be bytes to point at."""
        call = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())
        assert call >= 0, f"this machine has no {name}"
        at = next((at for at, value in enumerate(arguments) if isinstance(value, bytes)), -1)
        numbers = [0 if isinstance(value, bytes) else value for value in (*arguments, *[0] * 6)]
        data = arguments[at] if at >= 0 else b""
        with self._file.open("r+b") as file:
            file.write(struct.pack("10q4096s", 0, 0, call, at, *numbers[:6], data))

        os.kill(pid, signal.SIGURG)
        wait_for(name, lambda: any(self._file.read_bytes()[:8]) or not is_alive(pid))
        return struct.unpack_from("2q", self._file.read_bytes())[1]

    def say(self, worker: int, messages: bytes) -> None:
        self.call(worker, "write", CHANNEL, messages, len(messages))
