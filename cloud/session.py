"""A sandbox's life for one command: it is created, carries the stream link, and is ended."""

from __future__ import annotations

import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from frames import unframe
from vendor import AdapterError, Process, Sandbox, Settings

ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
LARGEST_WRITE = 256 * 1024  # each is a request to the vendor
HELPER_PATIENCE = 5  # seconds, for it to end the command once its input has ended


def announce(link: socket.socket, text: str) -> bool:
    """False once the link has been shut down."""
    with suppress(OSError):
        link.sendall(f"hermes-egress says {' '.join(text.split())[:800]}\n".encode())
        return True
    return False


def start_helper(sandbox: Sandbox, settings: Settings) -> Process:
    machine = next(sandbox.execute(["uname", "-m"]).output, b"").decode(errors="replace").strip()
    if machine not in settings.helpers:
        raise AdapterError(
            f"our helper is not installed for {machine[:40]!r}; run `make helpers install`"
        )
    helper = "/tmp/hermes-egress-helper"
    sandbox.upload(helper, Path(settings.helpers[machine]).read_bytes())
    if sandbox.has_exact_output:
        return sandbox.execute([helper, "session", "stream"])
    process = sandbox.execute([helper, "frame", helper, "session", "stream"])
    process.output = unframe(process.output)
    return process


def carry(link: socket.socket, helper: Process, is_over: threading.Event) -> None:
    """Raises the first failure of either direction."""
    failures: list[Exception] = []

    def send_input() -> Iterator[object]:
        while data := link.recv(LARGEST_WRITE):
            yield helper.write(data)

    def pump(steps: Iterator[object]) -> None:
        try:
            for _ in steps:
                pass
        except (BrokenPipeError, ConnectionResetError):
            pass  # the launcher has gone
        except Exception as failure:
            failures.append(failure)
        is_over.set()

    inward, outward = (
        threading.Thread(target=pump, args=[steps], daemon=True)
        for steps in (send_input(), map(link.sendall, helper.output))
    )
    inward.start()
    outward.start()
    is_over.wait()
    causes = failures[:1]
    with suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)
    with suppress(Exception):  # it has usually exited
        helper.end_input()
    outward.join(HELPER_PATIENCE)
    if causes:
        raise causes[0]


def name_uniquely(settings: Settings) -> None:
    """One that is not kept must not be taken for a kept one of its name, which it would destroy."""
    if not settings.is_kept:
        settings.name += f"-{secrets.token_hex(3)}"


def run(sandbox: Sandbox, settings: Settings, link: socket.socket) -> None:
    state = sandbox.state() if settings.is_kept else "gone"
    if state == "gone":
        sandbox.fetch_image()

    # From here on there is something to pay for, so a signal only brings the end forward.
    is_over = threading.Event()
    for number in ENDING_SIGNALS:
        signal.signal(number, lambda *_: is_over.set())
    try:
        if state == "running":  # since an adapter was killed; so is its helper
            sandbox.keep()
        sandbox.create()
        if not is_over.is_set():
            helper = start_helper(sandbox, settings)
            announce(link, "start")
            carry(link, helper, is_over)
    finally:
        if settings.is_kept:
            sandbox.keep()
        else:
            sandbox.destroy()
