"""Daytona. A process's output is a stored log there, which can drop its older parts."""

from __future__ import annotations

import hashlib
import math
import os
import time
from base64 import b64decode
from collections.abc import Iterator

from daytona import Daytona, v2

from vendor import LABEL, AdapterError, Process, Settings, State

USUAL_SECONDS = 4 * 3600
MOST_RECONNECTS = 3  # without any output in between


def follow(process: v2.ProcessHandle) -> Iterator[bytes]:
    cursor, failures = None, 0
    while True:
        try:
            for event in process.stream_logs(cursor=cursor, encoding="base64"):
                cursor, failures = event.cursor, 0
                if event.type == "log" and event.frame.channel == "stdout":
                    yield b64decode(event.frame.data)
            return
        except v2.ConnectionError:
            failures += 1
            if failures > MOST_RECONNECTS:
                raise
            time.sleep(failures - 1)


class Sandbox:
    has_exact_output = False

    def __init__(self, settings: Settings):
        if not (os.environ.get("DAYTONA_API_KEY") or os.environ.get("DAYTONA_JWT_TOKEN")):
            raise AdapterError("set DAYTONA_API_KEY, or DAYTONA_JWT_TOKEN and DAYTONA_PROJECT_ID")
        self._settings = settings
        self._client = Daytona().v2
        self._image = f"hermes-egress-{hashlib.sha256(settings.image.encode()).hexdigest()[:16]}"
        self._sandbox: v2.Sandbox | None = None

    def _find(self) -> v2.Sandbox | None:
        """The search may lag behind, so it only gives the id."""
        for found in () if self._sandbox else self._client.search_iter(labels=self._labels):
            if found.state not in ("destroying", "destroyed"):
                self._sandbox = self._client.get(found.id)
        return self._sandbox

    @property
    def _labels(self) -> dict[str, str]:
        return {LABEL: self._settings.name}

    @property
    def _running(self) -> v2.Sandbox:
        assert self._sandbox
        return self._sandbox

    def state(self) -> State:
        sandbox = self._find()
        if not sandbox:
            return "gone"
        return "stopped" if sandbox.state in ("stopped", "paused") else "running"

    def fetch_image(self) -> None:
        try:
            self._client.images.get(self._image, wait="ready", timeout=1800)
        except v2.NotFoundError:
            self._client.images.pull(self._settings.image, name=self._image)

    def create(self) -> None:
        wanted = self._settings
        seconds = wanted.seconds or USUAL_SECONDS
        if wanted.is_kept and (kept := self._find()):
            kept.start()
            kept.update_lifecycle_policy(timeout_seconds=seconds, on_timeout="stop")
            return
        self._sandbox = self._client.create(
            self._image,
            labels=self._labels,
            network_policy={"block_all": True},
            persistent=wanted.is_kept,
            resources=v2.Resources(
                cpu_max=math.ceil(wanted.cores * 2) / 2 or None,
                memory_max_mib=wanted.memory_mb or None,
                disk_max_mib=wanted.disk_mb or None,
            ),
            lifecycle_policy={
                "timeout_seconds": seconds,
                "on_timeout": "stop" if wanted.is_kept else "delete",
            },
        )

    def upload(self, path: str, program: bytes) -> None:
        self._running.fs.write_bytes(path, program)
        self._running.fs.chmod(path, mode="755")

    def execute(self, argv: list[str]) -> Process:
        process = self._running.process.start(argv=argv, stdin="open")
        return Process(process.write_stdin, process.close_stdin, follow(process))

    def keep(self) -> None:
        if sandbox := self._find():
            sandbox.refresh_data()
        if self.state() == "running":
            self._running.stop()

    def destroy(self) -> None:
        if sandbox := self._find():
            sandbox.delete()
