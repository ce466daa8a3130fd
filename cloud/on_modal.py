"""Modal. It cannot stop a sandbox, so a kept one is a snapshot of its files."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

import modal
from modal.config import config
from modal.stream_type import StreamType

from vendor import LABEL, AdapterError, Process, Settings, State

USUAL_SECONDS, MOST_SECONDS = 4 * 3600, 24 * 3600


class Sandbox:
    has_exact_output = True

    def __init__(self, settings: Settings):
        if not config["token_id"]:
            raise AdapterError("set MODAL_TOKEN_ID and MODAL_TOKEN_SECRET, or run `modal setup`")
        self._settings = settings
        self._notes = Path(settings.notes)
        self._app = modal.App.lookup("hermes-egress", create_if_missing=True)

    def _running(self) -> list[modal.Sandbox]:
        return list(modal.Sandbox.list(app_id=self._app.app_id, tags={LABEL: self._settings.name}))

    def _snapshot(self) -> str | None:
        is_noted = self._settings.is_kept and self._notes.exists()
        return json.loads(self._notes.read_bytes())["snapshot"] if is_noted else None

    def _delete(self, snapshot: str | None) -> None:
        if snapshot:
            with suppress(modal.exception.NotFoundError):
                modal.Image.objects.delete(snapshot)

    def state(self) -> State:
        return "running" if self._running() else "stopped" if self._snapshot() else "gone"

    def fetch_image(self) -> None:
        modal.Image.from_registry(self._settings.image).build(self._app)

    def create(self) -> None:
        wanted, snapshot = self._settings, self._snapshot()
        self._sandbox = modal.Sandbox.create(
            "sleep",
            "infinity",
            app=self._app,
            image=modal.Image.from_id(snapshot)
            if snapshot
            else modal.Image.from_registry(wanted.image),
            block_network=True,
            cpu=(wanted.cores, wanted.cores) if wanted.cores else None,
            memory=(wanted.memory_mb, wanted.memory_mb) if wanted.memory_mb else None,
            timeout=min(wanted.seconds or USUAL_SECONDS, MOST_SECONDS),
            tags={LABEL: wanted.name},
        )

    def upload(self, path: str, program: bytes) -> None:
        self._sandbox.filesystem.write_bytes(program, path)
        self._sandbox.exec("chmod", "755", path).wait()

    def execute(self, argv: list[str]) -> Process:
        process = self._sandbox.exec(*argv, text=False, stderr=StreamType.DEVNULL)

        def write(data: bytes) -> None:
            process.stdin.write(data)
            process.stdin.drain()

        def end_input() -> None:
            process.stdin.write_eof()
            process.stdin.drain()

        return Process(write, end_input, iter(process.stdout))

    def keep(self) -> None:
        for sandbox in self._running():
            earlier, draft = self._snapshot(), self._notes.with_suffix(".new")
            # If this fails it runs on until its time is up, so that `sandbox stop` can try again.
            snapshot = sandbox.snapshot_filesystem(timeout=240, ttl=None).object_id
            draft.write_text(json.dumps({"snapshot": snapshot}))
            draft.replace(self._notes)
            sandbox.terminate()
            self._delete(earlier)

    def destroy(self) -> None:
        # The list may lag behind a creation, and a creation may fail after it has made one.
        for sandbox in [self._sandbox] if hasattr(self, "_sandbox") else self._running():
            sandbox.terminate()
        self._delete(self._snapshot())
